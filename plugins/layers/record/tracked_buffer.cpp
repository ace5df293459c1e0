#include "tracked_buffer.hpp"

#include <cstring>

namespace halyard::record {
namespace {

// Gives the parts in which the window differs from its shadow. Nearby changes merge into one part.
std::vector<Span> changed_parts(Window& window, Span span) {
  constexpr uint64_t block_length = 4096;
  std::vector<Span> parts;
  for (uint64_t at = span.begin; at < span.end; at += block_length) {
    const Span block = Span::of(at, block_length).within(span);
    if (std::memcmp(window.bytes(block).data(), window.shadow_at(at), block.length()) == 0) {
      continue;
    }
    if (parts.empty() || parts.back().end != at) {
      parts.push_back(block);
    }
    parts.back().end = block.end;
  }
  const auto is_same = [&](uint64_t at) {
    return window.bytes(Span::of(at, 1))[0] == *window.shadow_at(at);
  };
  for (Span& part : parts) {
    while (!part.empty() && is_same(part.begin)) {
      ++part.begin;
    }
    while (!part.empty() && is_same(part.end - 1)) {
      --part.end;
    }
  }
  return parts;
}

}  // namespace

void TrackedBuffer::open_window(uint64_t key, Window window, Cause cause) {
  if (freed_) {
    return;
  }
  prepare_for_use(window.span, cause);
  const Window& opened = windows_[key] = std::move(window);
  if (opened.readable) {
    record_reads(opened.span.begin, opened.bytes(opened.span), cause);
    return;
  }
  // Bytes that the host leaves alone must not be recorded as its writes, because a replay would
  // then overwrite the device's results with them.
  for (const Span idle : being_written_.uncovered(opened.span)) {
    for (const Span part : defined_.covered(idle)) {
      remember(part.begin, opened.bytes(part));
    }
  }
}

void TrackedBuffer::flush_window(uint64_t key, Cause cause) {
  if (const auto found = windows_.find(key); found != windows_.end()) {
    collect_writes(found->second, found->second.span, cause);
  }
}

void TrackedBuffer::invalidate_window(uint64_t key, Cause cause) {
  // A coherent window needs nothing here, because its bytes were recorded as each operation ended.
  if (const auto found = windows_.find(key); found != windows_.end() && !found->second.coherent) {
    const Window& window = found->second;
    record_reads(window.span.begin, window.bytes(window.span), cause);
  }
}

void TrackedBuffer::close_window(uint64_t key, Cause cause) {
  // The window is removed from the map first, so that no shadow is allocated only to be dropped.
  if (auto node = windows_.extract(key)) {
    collect_writes(node.mapped(), node.mapped().span, cause);
  }
}

void TrackedBuffer::host_wrote(uint64_t offset, std::string_view bytes, Cause cause,
                               Origin origin) {
  if (freed_) {
    return;
  }
  remember(offset, bytes);
  defined_.set(Span::of(offset, bytes.size()), 1);
  for (const capture::Piece& piece : keep_bytes(writer_, origin, bytes)) {
    writer_.add(capture::Write{{record_.id, offset, piece, cause.scope, cause.operation}});
    offset += piece.length;
  }
}

void TrackedBuffer::host_read(uint64_t offset, std::string_view bytes, Cause cause) {
  if (!freed_) {
    prepare_for_use(Span::of(offset, bytes.size()), cause);
    record_reads(offset, bytes, cause);
  }
}

void TrackedBuffer::prepare_for_use(Span span, Cause cause) {
  for (auto& [key, window] : windows_) {
    if (window.coherent) {
      collect_writes(window, span.within(window.span), {cause.scope});
    }
  }
}

void TrackedBuffer::begin_writing(Span span, Cause cause) {
  being_written_.add(span, 1);
  last_writer_ = cause;
}

void TrackedBuffer::end_writing(Span span, bool succeeded, bool by_host) {
  being_written_.add(span, -1);
  if (!succeeded) {
    defined_.set(span, 0);
  } else if (by_host) {
    return;
  }
  for (auto& [key, window] : windows_) {
    window.shadowed.set(span, 0);
  }
  for (auto& [key, window] : windows_) {
    const Span part = span.within(window.span);
    if (succeeded && window.coherent && !part.empty()) {
      record_reads(part.begin, window.bytes(part), last_writer_);
    }
  }
}

void TrackedBuffer::freed() {
  freed_ = true;
  windows_.clear();
}

void TrackedBuffer::collect_writes(Window& window, Span span, Cause cause) {
  if (!window.writable) {
    return;
  }
  for (const Span idle : being_written_.uncovered(span)) {
    std::vector<Span> written = window.shadowed.uncovered(idle);
    for (const Span known : window.shadowed.covered(idle)) {
      std::ranges::copy(changed_parts(window, known), std::back_inserter(written));
    }
    for (const Span part : written) {
      host_wrote(part.begin, window.bytes(part), cause);
    }
  }
}

void TrackedBuffer::record_reads(uint64_t offset, std::string_view bytes, Cause cause) {
  const Cause writer = last_writer_.operation != 0 ? last_writer_ : Cause{cause.scope};
  for (const Span idle : being_written_.uncovered(Span::of(offset, bytes.size()))) {
    for (const Span part : defined_.covered(idle)) {
      const std::string_view seen = bytes.substr(part.begin - offset, part.length());
      remember(part.begin, seen);
      for (uint64_t at = part.begin; const capture::Piece& piece : keep_bytes(writer_, {}, seen)) {
        writer_.add(capture::Read{{record_.id, at, piece, writer.scope, writer.operation}});
        at += piece.length;
      }
    }
  }
}

void TrackedBuffer::remember(uint64_t offset, std::string_view bytes) {
  for (auto& [key, window] : windows_) {
    const Span part = Span::of(offset, bytes.size()).within(window.span);
    if (window.writable && !part.empty()) {
      window.shadow.resize(window.span.length());
      std::memcpy(window.shadow_at(part.begin), &bytes[part.begin - offset], part.length());
      window.shadowed.set(part, 1);
    }
  }
}

}  // namespace halyard::record
