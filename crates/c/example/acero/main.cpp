// Runs the window node under a small memory pool and behind a slow reader, and checks it against a loop.
#include <chrono>
#include <filesystem>
#include <iostream>
#include <thread>

#include <arrow/acero/exec_plan.h>
#include <arrow/api.h>
#include <arrow/util/thread_pool.h>

#include "window_node.h"

namespace {

namespace acero = arrow::acero;
using arrow::Result;
using arrow::Status;
using arrow::compute::ExecBatch;
using namespace std::chrono_literals;

constexpr int64_t ROWS = 300000;
constexpr int64_t SHOPS = 50;
constexpr int64_t POOL_BYTES = 6 << 20;
constexpr uint64_t PAUSE_BYTES = 1 << 20;

// A row's id is `day * SHOPS + shop`.
int64_t SalesOf(int64_t id) { return id * 31 % 997; }

Result<std::shared_ptr<arrow::Table>> ShuffledSales() {
    arrow::Int64Builder shops;
    arrow::Int64Builder days;
    arrow::Int64Builder sales;
    for (int64_t row = 0; row < ROWS; row++) {
        const int64_t id = row * 7919 % ROWS;
        ARROW_RETURN_NOT_OK(shops.Append(id % SHOPS) & days.Append(id / SHOPS) & sales.Append(SalesOf(id)));
    }
    arrow::ArrayVector columns(3);
    ARROW_RETURN_NOT_OK(shops.Finish(&columns[0]) & days.Finish(&columns[1]) & sales.Finish(&columns[2]));
    const auto number = arrow::int64();
    return arrow::Table::Make(arrow::schema({{"shop", number}, {"day", number}, {"sales", number}}), columns);
}

// Compares each row's results with a loop over its frame, and marks the row as seen.
Status CheckRows(const ExecBatch &batch, std::vector<bool> &is_seen) {
    auto column = [&](int index) { return batch[index].array()->GetValues<int64_t>(1); };
    for (int64_t row = 0; row < batch.length; row++) {
        const int64_t shop = column(0)[row];
        const int64_t day = column(1)[row];
        int64_t week = 0;
        int64_t best = 0;
        for (int64_t other = std::max<int64_t>(0, day - 6); other <= day; other++) {
            week += SalesOf(other * SHOPS + shop);
            best = std::max(best, SalesOf(other * SHOPS + shop));
        }
        const int64_t id = day * SHOPS + shop;
        if (column(2)[row] != SalesOf(id) || column(3)[row] != week || column(4)[row] != best || is_seen[id]) {
            return Status::Invalid("shop ", shop, " is wrong on day ", day);
        }
        is_seen[id] = true;
    }
    return Status::OK();
}

enum class Reader { TakesAll, StopsWhilePaused };

Status RunQuery(arrow::MemoryPool *pool, const std::string &spill_dir, Reader reader) {
    WindowNodeOptions windows;
    windows.windows = {"sum(sales) OVER (PARTITION BY shop ORDER BY day ROWS 6 PRECEDING) AS week",
                       "max(sales) OVER (PARTITION BY shop ORDER BY day RANGE 6 PRECEDING) AS best"};
    windows.spill_dir = spill_dir;
    std::function<arrow::Future<std::optional<ExecBatch>>()> next_batch;
    acero::BackpressureMonitor *monitor;
    ARROW_ASSIGN_OR_RAISE(auto table, ShuffledSales());
    const acero::Declaration query = acero::Declaration::Sequence({
        {"table_source", acero::TableSourceNodeOptions(table, 4096)},
        {"window", windows},
        {"sink", acero::SinkNodeOptions(&next_batch, {PAUSE_BYTES / 2, PAUSE_BYTES}, &monitor)},
    });
    const arrow::compute::ExecContext context(pool, arrow::internal::GetCpuThreadPool());
    ARROW_ASSIGN_OR_RAISE(auto plan, acero::ExecPlan::Make(context));
    ARROW_RETURN_NOT_OK(query.AddToPlan(plan.get()));
    plan->StartProducing();

    // Nothing is read yet, so the sink fills up, and no more may come once it has asked for a pause.
    while (!monitor->is_paused()) {
        if (plan->finished().Wait(0.01)) return plan->finished().status() & Status::Invalid("it never paused");
    }
    const uint64_t at_pause = monitor->bytes_in_use();
    std::this_thread::sleep_for(300ms);
    const bool has_paused = monitor->bytes_in_use() == at_pause && !plan->finished().is_finished();
    Status checked = has_paused ? Status::OK() : Status::Invalid("it went on after a pause");
    if (reader == Reader::StopsWhilePaused) {
        plan->StopProducing();
        plan->finished().Wait();
        return checked;
    }

    std::vector<bool> is_seen(ROWS);
    while (const auto batch = next_batch().result().ValueOr(std::nullopt)) checked &= CheckRows(*batch, is_seen);
    ARROW_RETURN_NOT_OK(plan->finished().status() & checked);
    const int64_t rows = std::count(is_seen.begin(), is_seen.end(), true);
    return rows == ROWS ? Status::OK() : Status::Invalid(rows, " rows came out");
}

Status RunAll() {
    ARROW_RETURN_NOT_OK(RegisterWindowNode());
    const std::string spill_dir = std::filesystem::temp_directory_path();
    arrow::ProxyMemoryPool roomy(arrow::default_memory_pool());
    ARROW_RETURN_NOT_OK(RunQuery(&roomy, "", Reader::TakesAll));
    std::cout << "in memory: " << roomy.max_memory() / 1000000 << " MB of the pool\n";

    arrow::ProxyMemoryPool counted(arrow::default_memory_pool());
    arrow::CappedMemoryPool small(&counted, POOL_BYTES);
    ARROW_RETURN_NOT_OK(RunQuery(&small, spill_dir, Reader::TakesAll));
    std::cout << "with spill: " << small.max_memory() / 1000000 << " MB of the pool\n";
    ARROW_RETURN_NOT_OK(RunQuery(&small, spill_dir, Reader::StopsWhilePaused));
    const Status refused = RunQuery(&small, "", Reader::TakesAll);
    std::cout << "without spill: " << refused << "\n";
    if (!refused.IsOutOfMemory()) return Status::Invalid("the pool's cap didn't hold");
    return roomy.bytes_allocated() + small.bytes_allocated() == 0 ? Status::OK() : Status::Invalid("a leak");
}

}  // namespace

int main() {
    const Status status = RunAll();
    if (!status.ok()) std::cerr << status << "\n";
    return status.ok() ? 0 : 1;
}
