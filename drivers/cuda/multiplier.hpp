// The operations extension's matrix multiply, through cuBLAS.
#pragma once

#include <mutex>
#include <span>

#include "memory.hpp"
#include "products.hpp"

namespace halyard::cuda {

using OwnedGraph = Owned<CUgraph, &Api::GraphDestroy>;

// What a GPU offers if cuBLAS is installed.
std::span<const hy_offer> multiply_offers(const Context& context);

// Its multiplies share one workspace, so each must end before the next starts. Only the queue of
// kernels enqueues and captures them, and its calls never overlap.
class Multiplier {
 public:
  explicit Multiplier(const Context& context) : context_(context) {}
  Multiplier(const Multiplier&) = delete;
  Multiplier& operator=(const Multiplier&) = delete;
  ~Multiplier();

  // From any thread, before the others. It may wait for the GPU, so it is no part of a submission.
  void start();

  void enqueue(const hy_submission& submission, const hy_dispatch& dispatch, CUstream stream);
  // The same work as a graph.
  OwnedGraph capture(const hy_submission& submission, const hy_dispatch& dispatch);

 private:
  void multiply(const Product& product, CUstream stream) const;

  const Context& context_;
  std::mutex start_mutex_;
  const Cublas* blas_ = nullptr;
  CublasContext* handle_ = nullptr;
  std::unique_ptr<Block> workspace_;
  Stream capture_stream_;
};

}  // namespace halyard::cuda
