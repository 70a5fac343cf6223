#include "window_node.h"

#include <memory>
#include <mutex>
#include <utility>

#include <arrow/acero/exec_plan.h>
#include <arrow/acero/query_context.h>
#include <arrow/c/bridge.h>
#include <arrow/memory_pool.h>
#include <arrow/record_batch.h>
#include <windrow.h>

namespace {

using arrow::Result;
using arrow::Status;
using arrow::acero::ExecNode;
using arrow::acero::ExecPlan;
using arrow::compute::ExecBatch;

template <typename T>
using Handle = std::unique_ptr<T, void (*)(T *)>;

// After so long a task gives its thread back to Acero, and goes on in a new one.
constexpr uint64_t TASK_MICROSECONDS = 10000;

Status Check(windrow_status status) {
    switch (status) {
    case WINDROW_OK: return Status::OK();
    case WINDROW_LIMIT: return Status::OutOfMemory(windrow_last_error());
    case WINDROW_IO: return Status::IOError(windrow_last_error());
    default: return Status::Invalid(windrow_last_error());
    }
}

// Arrow's pool has no reservations, so this holds as many bytes of it as windrow uses. They are never
// touched, and so take no physical memory, but they count against the pool's cap and in its statistics.
class PoolReservation {
  public:
    static windrow_memory_pool Of(arrow::MemoryPool *pool) {
        return {new PoolReservation(pool), Release, TryGrow, Shrink};
    }

  private:
    static constexpr size_t CHUNK_BYTES = 256 << 10;

    explicit PoolReservation(arrow::MemoryPool *pool) : pool_(pool) {}

    static void Release(void *context) { delete static_cast<PoolReservation *>(context); }

    static const char *TryGrow(void *context, size_t bytes, int32_t *is_granted) {
        auto &self = *static_cast<PoolReservation *>(context);
        const std::lock_guard lock(self.mutex_);
        while (self.chunks_.size() * CHUNK_BYTES < self.bytes_ + bytes) {
            uint8_t *chunk;
            const Status status = self.pool_->Allocate(CHUNK_BYTES, &chunk);
            if (!status.ok()) {
                self.FreeUnused();
                thread_local std::string message;
                message = status.ToString();
                return status.IsOutOfMemory() ? nullptr : message.c_str();
            }
            self.chunks_.push_back(chunk);
        }
        self.bytes_ += bytes;
        *is_granted = 1;
        return nullptr;
    }

    static void Shrink(void *context, size_t bytes) {
        auto &self = *static_cast<PoolReservation *>(context);
        const std::lock_guard lock(self.mutex_);
        self.bytes_ -= bytes;
        self.FreeUnused();
    }

    void FreeUnused() {
        for (; chunks_.size() * CHUNK_BYTES >= bytes_ + CHUNK_BYTES; chunks_.pop_back()) {
            pool_->Free(chunks_.back(), CHUNK_BYTES);
        }
    }

    arrow::MemoryPool *pool_;
    std::mutex mutex_;
    std::vector<uint8_t *> chunks_;
    size_t bytes_ = 0;
};

Result<Handle<windrow_plan>> PlanWindows(const arrow::Schema &input, const std::vector<std::string> &windows) {
    std::vector<const char *> texts;
    for (const std::string &window : windows) texts.push_back(window.c_str());
    ArrowSchema schema;
    ARROW_RETURN_NOT_OK(arrow::ExportSchema(input, &schema));
    windrow_plan *plan;
    const Status planned = Check(windrow_plan_from_sql(&schema, texts.data(), texts.size(), nullptr, &plan));
    schema.release(&schema);
    ARROW_RETURN_NOT_OK(planned);
    return Handle<windrow_plan>(plan, windrow_plan_free);
}

Result<Handle<windrow_stream>> StartStream(const windrow_plan *plan, arrow::MemoryPool *pool,
                                           const std::string &spill_dir) {
    const windrow_memory_pool reservation = PoolReservation::Of(pool);
    windrow_budget *budget;
    ARROW_RETURN_NOT_OK(Check(windrow_budget_from_pool(&reservation, &budget)));
    const Handle<windrow_budget> budget_owner(budget, windrow_budget_free);
    if (!spill_dir.empty()) ARROW_RETURN_NOT_OK(Check(windrow_budget_set_spill_dir(budget, spill_dir.c_str())));

    windrow_stream *stream;
    ARROW_RETURN_NOT_OK(Check(windrow_stream_new(plan, WINDROW_ANY_OUTPUT_ORDER, nullptr, &stream)));
    Handle<windrow_stream> owner(stream, windrow_stream_free);
    ARROW_RETURN_NOT_OK(Check(windrow_stream_set_budget(stream, budget)));
    ARROW_RETURN_NOT_OK(Check(windrow_stream_set_max_batch_rows(stream, ExecPlan::kMaxBatchSize)));
    return owner;
}

class WindowNode : public ExecNode {
  public:
    static Result<ExecNode *> Make(ExecPlan *plan, NodeVector inputs, const arrow::acero::ExecNodeOptions &given) {
        if (inputs.size() != 1) return Status::Invalid("a window node has one input");
        const auto &options = dynamic_cast<const WindowNodeOptions &>(given);
        arrow::MemoryPool *pool = plan->query_context()->memory_pool();
        ARROW_ASSIGN_OR_RAISE(auto windows, PlanWindows(*inputs[0]->output_schema(), options.windows));
        ARROW_ASSIGN_OR_RAISE(auto stream, StartStream(windows.get(), pool, options.spill_dir));
        ArrowSchema exported;
        ARROW_RETURN_NOT_OK(Check(windrow_stream_schema(stream.get(), &exported)));
        ARROW_ASSIGN_OR_RAISE(auto schema, arrow::ImportSchema(&exported));
        return plan->EmplaceNode<WindowNode>(plan, std::move(inputs), std::move(schema), std::move(stream));
    }

    WindowNode(ExecPlan *plan, NodeVector inputs, std::shared_ptr<arrow::Schema> schema,
               Handle<windrow_stream> stream)
        : ExecNode(plan, std::move(inputs), {"rows"}, std::move(schema)), stream_(std::move(stream)) {}

    const char *kind_name() const override { return "WindowNode"; }

    Status StartProducing() override { return Status::OK(); }

    // Acero calls this and InputFinished on many threads, and in any order.
    Status InputReceived(ExecNode *input, ExecBatch batch) override {
        arrow::MemoryPool *pool = plan_->query_context()->memory_pool();
        ARROW_ASSIGN_OR_RAISE(auto rows, batch.ToRecordBatch(input->output_schema(), pool));
        ArrowArray exported;
        ARROW_RETURN_NOT_OK(arrow::ExportRecordBatch(*rows, &exported));
        std::unique_lock lock(input_mutex_);
        ARROW_RETURN_NOT_OK(Check(windrow_stream_push(stream_.get(), &exported)));
        const bool is_last = ++input_batches_ == total_input_batches_;
        lock.unlock();
        return is_last ? FinishInput() : Status::OK();
    }

    Status InputFinished(ExecNode *, int total_batches) override {
        std::unique_lock lock(input_mutex_);
        total_input_batches_ = total_batches;
        const bool is_last = input_batches_ == total_batches;
        lock.unlock();
        return is_last ? FinishInput() : Status::OK();
    }

    // No row comes out before the input has ended, so there is never an input left to pause.
    void PauseProducing(ExecNode *, int32_t counter) override { SetPaused(true, counter); }
    void ResumeProducing(ExecNode *, int32_t counter) override { SetPaused(false, counter); }

  protected:
    Status StopProducingImpl() override {
        SetPaused(false, INT32_MAX);
        return Status::OK();
    }

  private:
    Status FinishInput() {
        ARROW_RETURN_NOT_OK(Check(windrow_stream_set_time_limit(stream_.get(), TASK_MICROSECONDS)));
        return GoOnAfter(windrow_stream_finish(stream_.get()));
    }

    Status GoOnAfter(windrow_status status) {
        is_pending_ = status == WINDROW_PENDING;
        if (!is_pending_) ARROW_RETURN_NOT_OK(Check(status));
        ScheduleStep();
        return Status::OK();
    }

    void ScheduleStep() {
        plan_->query_context()->ScheduleTask([this] { return Step(); }, "WindowNode::Step");
    }

    // One runs at a time. It gives one batch, or works for a while towards that.
    Status Step() {
        if (stopped_) return Status::OK();
        if (const std::lock_guard lock(pause_mutex_); is_paused_) {
            // The plan would end if it had no task left.
            return plan_->query_context()->BeginExternalTask("WindowNode::Paused").Value(&until_resumed_);
        }
        if (is_pending_) return GoOnAfter(windrow_stream_resume(stream_.get()));
        ArrowArray exported;
        const windrow_status status = windrow_stream_next(stream_.get(), &exported);
        if (status != WINDROW_OK) return GoOnAfter(status);
        if (!exported.release) return output_->InputFinished(this, output_batches_);
        ARROW_ASSIGN_OR_RAISE(auto rows, arrow::ImportRecordBatch(&exported, output_schema_));
        output_batches_++;
        ARROW_RETURN_NOT_OK(output_->InputReceived(this, ExecBatch(*rows)));
        return GoOnAfter(status);
    }

    // Requests may overtake each other, and the one with the highest counter holds.
    void SetPaused(bool is_paused, int32_t counter) {
        std::unique_lock lock(pause_mutex_);
        if (counter <= pause_counter_) return;
        pause_counter_ = counter;
        is_paused_ = is_paused;
        if (is_paused || !until_resumed_.is_valid()) return;
        arrow::Future<> waiting = std::exchange(until_resumed_, {});
        lock.unlock();
        ScheduleStep();
        waiting.MarkFinished();
    }

    Handle<windrow_stream> stream_;
    bool is_pending_ = false;
    int output_batches_ = 0;

    std::mutex input_mutex_;
    int input_batches_ = 0;
    int total_input_batches_ = -1;

    std::mutex pause_mutex_;
    bool is_paused_ = false;
    int32_t pause_counter_ = 0;
    arrow::Future<> until_resumed_;
};

}  // namespace

Status RegisterWindowNode() {
    return arrow::acero::default_exec_factory_registry()->AddFactory("window", WindowNode::Make);
}
