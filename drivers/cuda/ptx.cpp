// Finds the .entry directives in PTX.
#include <algorithm>
#include <charconv>

#include "image.hpp"

namespace halyard::cuda {
namespace {

class Tokens {
 public:
  explicit Tokens(std::string_view text) : rest_(text) {}

  // A directive, name, number, string or mark; empty at the end.
  std::string_view next() {
    skip_space();
    if (rest_.empty()) {
      return {};
    }
    if (rest_[0] == '"') {
      return take(std::min(rest_.find_first_of("\"\n", 1), rest_.size()) + 1);
    }
    if (marks.find(rest_[0]) != std::string_view::npos) {
      return take(1);
    }
    // A dot starts the next directive, except within a number.
    const bool number = rest_[0] >= '0' && rest_[0] <= '9';
    return take(rest_.find_first_of(word_ends.substr(number ? 1 : 0), 1));
  }

 private:
  static constexpr std::string_view marks = "(){}[],;/";
  static constexpr std::string_view word_ends = ". \t\r\n\"(){}[],;/";

  std::string_view take(size_t length) {
    const std::string_view taken = rest_.substr(0, length);
    rest_.remove_prefix(taken.size());
    return taken;
  }

  void skip_space() {
    for (;;) {
      take(rest_.find_first_not_of(" \t\r\n"));
      if (rest_.starts_with("//")) {
        take(rest_.find('\n'));
      } else if (rest_.starts_with("/*")) {
        take(std::min(rest_.find("*/", 2), rest_.size()) + 2);
      } else {
        return;
      }
    }
  }

  std::string_view rest_;
};

uint32_t number_in(std::string_view token) {
  const bool hexadecimal = token.starts_with("0x") || token.starts_with("0X");
  token.remove_prefix(hexadecimal ? 2 : 0);
  uint32_t value = 0;
  std::from_chars(token.begin(), token.end(), value, hexadecimal ? 16 : 10);
  return value;
}

// Reads from after the name. False if the entry is only declared.
bool read_entry(Tokens& tokens, Signature& signature) {
  std::vector<uint32_t>& sizes = signature.parameter_sizes;
  for (std::string_view token = tokens.next(); !token.empty() && token != ";";
       token = tokens.next()) {
    if (token == ".reqntid") {
      signature.workgroup_size = {1, 1, 1};
      Tokens ahead = tokens;
      for (uint32_t& extent : signature.workgroup_size) {
        extent = number_in(ahead.next());
        if (ahead.next() != ",") {
          break;
        }
      }
    } else if (token == ".pragma") {
      while (!token.empty() && token != ";") {
        token = tokens.next();
      }
    } else if (token == "{") {
      return true;
    } else if (token == ".param") {
      sizes.push_back(Signature::unusable);
      signature.parameter_types += '?';
    } else if (!sizes.empty() && token == "[") {
      sizes.back() *= std::min(number_in(tokens.next()), 1U << 16);
    } else if (!sizes.empty() && token.size() > 2 && token[0] == '.' && token != ".f64" &&
               std::string_view("bsuf").find(token[1]) != std::string_view::npos) {
      sizes.back() = std::max(sizes.back(), number_in(token.substr(2)) / 8);
      if (token == ".f32" || token == ".u32" || token == ".s32") {
        signature.parameter_types.back() = token == ".f32" ? 'f' : 'i';
      }
    }
  }
  return false;
}

// The driver's compiler takes only ASCII, and editors put more than that around it.
std::string_view plain_text(std::string_view text) {
  if (text.starts_with("\xff\xfe") || text.starts_with("\xfe\xff")) {
    throw Error(HY_INVALID_ARGUMENT,
                "the file is in UTF-16, but PTX must be saved as ASCII or UTF-8");
  }
  text.remove_prefix(text.starts_with("\xef\xbb\xbf") ? 3 : 0);
  text = text.substr(0, text.find_last_not_of('\0') + 1);
  if (text.empty() || text.find('\0') != std::string_view::npos) {
    throw Error(HY_INVALID_ARGUMENT, "the file is not PTX, a cubin or a fatbin");
  }
  return text;
}

}  // namespace

Image read_ptx(std::string_view text) {
  Image image = {std::string(plain_text(text)), "PTX"};
  Tokens tokens(image.bytes);
  for (std::string_view token = tokens.next(); !token.empty(); token = tokens.next()) {
    if (token == ".version" && image.description == "PTX") {
      image.description += fmt::format(" {:.16}", tokens.next());
    } else if (token == ".target" && image.signatures.empty()) {
      image.description += fmt::format(" for {:.16}", tokens.next());
    } else if (token == ".entry") {
      if (Signature signature = {std::string(tokens.next())}; read_entry(tokens, signature)) {
        image.signatures.push_back(std::move(signature));
      }
    } else if (token == "__global__") {
      throw Error(HY_INVALID_ARGUMENT,
                  "the file is CUDA source: compile it with nvcc -ptx, -cubin or -fatbin");
    }
  }
  // What is not ASCII can be valid only in a comment or a file's name, where it has no effect.
  std::ranges::replace_if(image.bytes, [](unsigned char byte) { return byte > 127; }, '?');
  return image;
}

}  // namespace halyard::cuda
