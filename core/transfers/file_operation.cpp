#include "transfers/file_operation.hpp"

#include "transfers/file_transfer.hpp"

namespace halyard::detail {
namespace {

class FileOperation final : public Operation {
 public:
  FileOperation(const SubmitArgs& args, Arena& arena, uint32_t kind,
                std::shared_ptr<FileState> file, uint64_t offset, BoundSlot slot)
      : Operation(args, arena),
        kind_(kind),
        file_(std::move(file)),
        offset_(offset),
        slot_(std::move(slot)) {
    wait_on_host();
  }

 private:
  void start() override {
    const auto transfer = std::make_shared<FileTransfer>(
        kind_, file_, offset_,
        Range(Access::wrap<Buffer>(slot_.buffer), slot_.offset, slot_.length), layer_id());
    {
      const std::lock_guard lock(mutex_);
      transfer_ = transfer;
    }
    if (has_failed_wait()) {
      interrupt(wait_failure());
    }
    transfer->start([this](const Status& outcome) { executed(outcome); });
  }

  void interrupt(const Status& cause) override {
    std::unique_lock lock(mutex_);
    if (const std::shared_ptr<FileTransfer> transfer = transfer_.lock()) {
      lock.unlock();
      transfer->stop(cause);
    }
  }

  void drop_resources() override {
    slot_ = {};
    file_ = nullptr;
  }

  Contents contents() const override {
    return {.kind = kind_ == HY_IO_READ ? HY_OPERATION_FILE_READ : HY_OPERATION_FILE_WRITE,
            .slots = {&slot_, 1},
            .file = file_.get(),
            .file_offset = offset_};
  }

  uint32_t kind_;
  std::shared_ptr<FileState> file_;
  uint64_t offset_;
  BoundSlot slot_;
  Mutex mutex_{LockRank::file_operation};
  std::weak_ptr<FileTransfer> transfer_;
};

}  // namespace

Status submit_file_transfer(const SubmitArgs& args, uint32_t kind, const File& file,
                            uint64_t offset, const Range& range) {
  const std::shared_ptr<BufferState>& buffer = Access::state(range.buffer);
  if (!file || !buffer) {
    return empty_handle(file ? "Buffer" : "File");
  }
  HALYARD_TRY(buffer->backend().check_process());
  HALYARD_ASSIGN(const uint64_t length, buffer->check_range(range.offset, range.length));
  HALYARD_TRY(kind == HY_IO_READ ? buffer->check_host_write() : Status());
  HALYARD_TRY(Access::state(file)->check_transfer(kind == HY_IO_WRITE, offset, length));
  return Operation::make<FileOperation>(args, 0, kind, Access::state(file), offset,
                                        BoundSlot{buffer, range.offset, length})
      ->submit(args);
}

}  // namespace halyard::detail
