#include "parameters/json.hpp"

#include <istream>
#include <nlohmann/json.hpp>

#include "support/text.hpp"

namespace halyard::parameters {
namespace {

// Leaves the parser, which at an early end would make several copies of what it holds.
struct Overlong {};

// It ends early if it fails.
class JsonBytes final : public std::streambuf {
 public:
  JsonBytes(Cursor& file, uint64_t length) : file_(file), left_(length) {}

  const Status& status() const { return status_; }
  // The parser holds all that it has read since its last string or number.
  void parser_let_go() { held_ = 0; }

 private:
  int_type underflow() override {
    constexpr uint64_t most_held = 16 << 20;
    if (held_ > most_held) {
      status_ = invalid("a value in its JSON may have {} MiB at most", most_held >> 20);
      throw Overlong();
    }
    if (left_ == 0 || !status_.ok()) {
      return traits_type::eof();
    }
    const Result<std::string_view> bytes = file_.take_some(left_);
    status_ = bytes.status();
    // The parser would take a zero for the end, and ignore what follows.
    if (const size_t zero = bytes.ok() ? bytes->find('\0') : std::string_view::npos;
        zero != std::string_view::npos) {
      status_ =
          invalid("its JSON has a zero byte at offset {}", file_.position() - bytes->size() + zero);
    }
    if (!status_.ok()) {
      return traits_type::eof();
    }
    left_ -= bytes->size();
    held_ += bytes->size();
    char* start = const_cast<char*>(bytes->data());
    setg(start, start, start + bytes->size());
    return traits_type::to_int_type(*start);
  }

  Cursor& file_;
  uint64_t left_;
  uint64_t held_ = 0;
  Status status_;
};

// The names of its functions are the parser's.
struct JsonRelay {
  using Kind = JsonStep::Kind;

  bool null() { return visit(Kind::other); }
  bool boolean(bool) { return visit(Kind::other); }
  bool number_integer(int64_t) { return visit(Kind::other); }
  bool number_unsigned(uint64_t number) { return visit(Kind::whole_number, {}, number); }
  bool number_float(double, const std::string&) { return visit(Kind::other); }
  bool string(const std::string& text) { return visit(Kind::text, text); }
  bool binary(const nlohmann::json::binary_t&) { return visit(Kind::other); }
  bool start_object(size_t) { return enter(Kind::object); }
  bool start_array(size_t) { return enter(Kind::array); }
  bool end_object() { return leave(); }
  bool end_array() { return leave(); }

  bool key(const std::string& text) {
    bytes.parser_let_go();
    last_key = text;
    return true;
  }

  bool parse_error(size_t count, const std::string& token, const std::exception&) {
    constexpr size_t shown = 24;
    status = invalid("its JSON is malformed or not UTF-8 at offset {}, near {}", start + count - 1,
                     quote(token.substr(token.size() - std::min(token.size(), shown))));
    return false;
  }

  bool visit(Kind kind, std::string_view text = {}, uint64_t number = 0) {
    if (kind == Kind::text || kind == Kind::whole_number) {
      bytes.parser_let_go();
    }
    status = visitor({kind, depth, last_key, text, number});
    last_key.clear();
    return status.ok();
  }

  bool enter(Kind kind) {
    constexpr size_t deepest = 128;
    if (visit(kind) && ++depth > deepest) {
      status = invalid("its JSON may nest {} deep at most", deepest);
    }
    return status.ok();
  }

  bool leave() {
    --depth;
    return visit(Kind::end);
  }

  const std::function<Status(const JsonStep&)>& visitor;
  JsonBytes& bytes;
  uint64_t start;
  size_t depth = 0;
  std::string last_key{};
  Status status{};
};

}  // namespace

Status walk_json(Cursor& file, uint64_t length,
                 const std::function<Status(const JsonStep&)>& visitor) {
  JsonBytes bytes(file, length);
  JsonRelay relay{visitor, bytes, file.position()};
  std::istream stream(&bytes);
  try {
    nlohmann::json::sax_parse(stream, &relay);
  } catch (const Overlong&) {
    return bytes.status();
  }
  HALYARD_TRY(bytes.status());
  return relay.status;
}

}  // namespace halyard::parameters
