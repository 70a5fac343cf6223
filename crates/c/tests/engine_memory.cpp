// An engine's pool and files, shared budgets, and spilling on request.
#include <algorithm>
#include <atomic>
#include <filesystem>

#include "checks.h"

namespace {

using Stream = std::unique_ptr<windrow_stream, decltype(&windrow_stream_free)>;
using Budget = std::unique_ptr<windrow_budget, decltype(&windrow_budget_free)>;

constexpr int64_t ROWS = 150000;
constexpr int64_t BATCH_ROWS = 10000;

// A pool, and files in memory. The callback named `faulty` fails after `calls_left` good calls.
struct Host {
    size_t limit = 4 << 20;
    std::string faulty;
    int calls_left = 0;
    std::atomic<size_t> bytes{0};
    std::atomic<int> requests{0};
    std::atomic<int> open_files{0};
    std::atomic<int> contexts{0};

    const char *call(const char *name) {
        return faulty == name && calls_left-- <= 0 ? "the engine says no" : nullptr;
    }
    ~Host() { CHECK(bytes == 0 && open_files == 0 && contexts == 0); }
};

struct File {
    Host *host;
    std::vector<uint8_t> bytes;
};

void release_host(void *context) { static_cast<Host *>(context)->contexts--; }

windrow_memory_pool pool_of(Host &host) {
    host.contexts++;
    windrow_memory_pool pool = {&host, release_host, nullptr, nullptr};
    pool.try_grow = [](void *context, size_t bytes, int32_t *is_granted) {
        auto *host = static_cast<Host *>(context);
        host->requests++;
        const char *message = host->call("try_grow");
        *is_granted = !message && host->bytes + bytes <= host->limit;
        if (*is_granted) host->bytes += bytes;
        return message;
    };
    pool.shrink = [](void *context, size_t bytes) { static_cast<Host *>(context)->bytes -= bytes; };
    return pool;
}

windrow_spill_store store_of(Host &host) {
    host.contexts++;
    windrow_spill_store store = {&host, release_host, nullptr, nullptr, nullptr, nullptr};
    store.create = [](void *context, void **file) {
        auto *host = static_cast<Host *>(context);
        const char *message = host->call("create");
        if (!message) {
            host->open_files++;
            *file = new File{host, {}};
        }
        return message;
    };
    store.append = [](void *handle, const uint8_t *data, size_t size) {
        auto *file = static_cast<File *>(handle);
        file->bytes.insert(file->bytes.end(), data, data + size);
        return file->host->call("append");
    };
    store.read = [](void *handle, uint64_t offset, uint8_t *data, size_t size) {
        auto *file = static_cast<File *>(handle);
        std::memcpy(data, file->bytes.data() + offset, size);
        return file->host->call("read");
    };
    store.close = [](void *handle) {
        static_cast<File *>(handle)->host->open_files--;
        delete static_cast<File *>(handle);
    };
    return store;
}

Budget budget_of(Host &host) {
    const windrow_memory_pool pool = pool_of(host);
    const windrow_spill_store store = store_of(host);
    windrow_budget *budget;
    OK(windrow_budget_from_pool(&pool, &budget));
    OK(windrow_budget_set_spill_store(budget, &store));
    return {budget, windrow_budget_free};
}

Stream stream_of(const Budget &budget, uint32_t flags = 0, const windrow_cancellation *stop = nullptr) {
    windrow_options *options;
    OK(windrow_options_new("standard", &options));
    OK(windrow_options_set_threads(options, 1));
    windrow_stream *stream;
    OK(windrow_stream_new(plan_of(TOTAL, options).get(), flags, stop, &stream));
    windrow_options_free(options);
    OK(windrow_stream_set_budget(stream, budget.get()));
    return {stream, windrow_stream_free};
}

// A failure lasts, so the last call reports it.
windrow_status push_rows(const Stream &stream, int64_t first = 0, int64_t end = ROWS) {
    windrow_status status = WINDROW_OK;
    for (; first < end; first += BATCH_ROWS) status = push(stream.get(), many_rows(first, BATCH_ROWS));
    return status;
}

uint64_t metric(const Stream &stream, windrow_metric which) {
    uint64_t value;
    OK(windrow_stream_metric(stream.get(), which, &value));
    return value;
}

void the_hosts_pool_and_files() {
    for (uint32_t flags : {0, int(WINDROW_ANY_OUTPUT_ORDER)}) {
        Host host;
        Stream stream = stream_of(budget_of(host), flags);
        OK(push_rows(stream));
        CHECK(host.open_files > 0 && metric(stream, WINDROW_RESERVED_BYTES) == host.bytes);
        OK(windrow_stream_finish(stream.get()));
        Numbers totals = take(stream.get());
        CHECK(are_totals_of_many_rows(totals, ROWS) == (flags == 0));
        std::sort(totals.begin(), totals.end());
        CHECK(are_totals_of_many_rows(totals, ROWS));
        CHECK(host.bytes == 0 && host.open_files == 0);
        CHECK(metric(stream, WINDROW_PEAK_RESERVED_BYTES) <= host.limit);
        CHECK(metric(stream, WINDROW_SPILLED_ROWS) == ROWS);
        CHECK(metric(stream, WINDROW_SPILLED_BYTES) > 24 * ROWS && metric(stream, WINDROW_SPILL_FILES) > 0);
        uint64_t value;
        FAILS(windrow_stream_metric(stream.get(), -1, &value), WINDROW_INVALID_ARGUMENT, "no metric");
    }
}

void callbacks_that_fail() {
    for (const char *callback : {"try_grow", "create", "append", "read"}) {
        for (int calls_left : {0, 1}) {
            Host host;
            host.faulty = callback;
            host.calls_left = calls_left;
            Stream stream = stream_of(budget_of(host));
            push_rows(stream);
            FAILS(windrow_stream_finish(stream.get()), WINDROW_HOST, "failed: the engine says no");
            CHECK(std::strstr(windrow_last_error(), callback));
            CHECK(host.bytes == 0 && host.open_files == 0);
        }
    }
    // A struct that is refused has its context released too.
    Host host;
    windrow_memory_pool pool = pool_of(host);
    windrow_budget *budget;
    pool.shrink = nullptr;
    FAILS(windrow_budget_from_pool(&pool, &budget), WINDROW_INVALID_ARGUMENT, "pool->shrink");
    pool = pool_of(host);
    FAILS(windrow_budget_from_pool(&pool, nullptr), WINDROW_INVALID_ARGUMENT, "out");
    const windrow_spill_store store = store_of(host);
    FAILS(windrow_budget_set_spill_store(nullptr, &store), WINDROW_INVALID_ARGUMENT, "budget");
}

void a_live_state_in_the_hosts_pool() {
    Host host;
    windrow_live *live;
    OK(windrow_live_new(plan_of(TOTAL).get(), &live));
    OK(windrow_live_set_budget(live, budget_of(host).get()));
    host.faulty = "try_grow";
    ArrowArray batch = batch_of(SHUFFLED);
    FAILS(windrow_live_update(live, &batch, nullptr, &batch), WINDROW_HOST, "the engine says no");
    host.faulty.clear();
    batch = batch_of(SHUFFLED);
    OK(windrow_live_update(live, &batch, nullptr, &batch));
    Numbers totals;
    append_last_column(batch, totals);
    CHECK(totals == TOTALS && host.bytes > 0);
    windrow_live_free(live);
}

void a_shared_budget() {
    windrow_budget *handle;
    OK(windrow_budget_new(20 << 20, &handle));
    const Budget budget(handle, windrow_budget_free);
    Stream first = stream_of(budget);
    Stream second = stream_of(budget);
    OK(push_rows(first));
    FAILS(push_rows(second), WINDROW_LIMIT, "other streams leave");
    OK(windrow_budget_set_spill_dir(handle, std::filesystem::temp_directory_path().c_str()));
    second = stream_of(budget);
    OK(push_rows(second));
    OK(windrow_stream_finish(second.get()));
    CHECK(are_totals_of_many_rows(take(second.get()), ROWS) && metric(second, WINDROW_SPILLED_ROWS) > 0);
}

void spilling_on_request() {
    Host host;
    host.limit = 1 << 30;
    Stream stream = stream_of(budget_of(host));
    auto spill = [&] {
        const int requests = host.requests;
        CHECK(host.bytes > 2 << 20);
        OK(windrow_stream_spill(stream.get()));
        CHECK(host.bytes < 1 << 20 && host.requests == requests);
    };
    OK(push_rows(stream, 0, 100000));
    CHECK(metric(stream, WINDROW_RETAINED_BYTES) >= 24 * 100000);
    spill();
    CHECK(metric(stream, WINDROW_RETAINED_BYTES) < 4096 && metric(stream, WINDROW_SPILLED_ROWS) == 100000);
    OK(push_rows(stream, 100000));
    OK(windrow_stream_finish(stream.get()));
    spill();
    CHECK(are_totals_of_many_rows(take(stream.get()), ROWS));
}

std::atomic<int> unreleased_batches{0};
void (*release_sales)(ArrowArray *);

void slices_of_large_buffers() {
    for (uint32_t flags : {0, int(WINDROW_WHOLE_BUFFERS)}) {
        Host host;
        Stream stream = stream_of(budget_of(host), flags);
        for (int64_t first = 0; first < 2000; first += 10) {
            ArrowArray slice = batch_of(many_rows(first, 1000));
            slice.length = 10;
            for (int column = 0; column < 3; column++) slice.children[column]->length = 10;
            release_sales = slice.release;
            slice.release = [](ArrowArray *array) {
                unreleased_batches--;
                release_sales(array);
            };
            unreleased_batches++;
            OK(windrow_stream_push(stream.get(), &slice));
        }
        CHECK(unreleased_batches == (flags ? 200 : 2));
        OK(windrow_stream_finish(stream.get()));
        CHECK(are_totals_of_many_rows(take(stream.get()), 2000));
    }
}

void calls_in_steps() {
    Host host;
    Stream stream = stream_of(budget_of(host));
    int steps = 0;
    auto to_its_end = [&](windrow_status status) {
        for (; status == WINDROW_PENDING; steps++) status = windrow_stream_resume(stream.get());
        return status;
    };
    FAILS(windrow_stream_resume(stream.get()), WINDROW_INVALID_ARGUMENT, "no call");
    OK(windrow_stream_set_time_limit(stream.get(), 200));
    for (int64_t first = 0; first < ROWS; first += BATCH_ROWS) {
        OK(to_its_end(push(stream.get(), many_rows(first, BATCH_ROWS))));
    }
    const uint64_t reserved = metric(stream, WINDROW_RESERVED_BYTES);
    CHECK(windrow_stream_finish(stream.get()) == WINDROW_PENDING);
    CHECK(metric(stream, WINDROW_RESERVED_BYTES) == reserved);
    FAILS(windrow_stream_spill(stream.get()), WINDROW_INVALID_ARGUMENT, "resumed first");
    OK(to_its_end(WINDROW_PENDING));
    Numbers totals;
    for (;;) {
        ArrowArray batch;
        if (windrow_stream_next(stream.get(), &batch) == WINDROW_PENDING) {
            OK(to_its_end(WINDROW_PENDING));
            OK(windrow_stream_next(stream.get(), &batch));
        }
        if (!batch.release) break;
        append_last_column(batch, totals);
    }
    CHECK(are_totals_of_many_rows(totals, ROWS) && steps > 10);
}

void a_pending_call_that_is_given_up() {
    enum { FREED, CANCELLED, PUSHED_TO, RUN_TO_ITS_END };
    for (int how : {FREED, CANCELLED, PUSHED_TO, RUN_TO_ITS_END}) {
        Host host;
        windrow_cancellation *cancellation = windrow_cancellation_new();
        Stream stream = stream_of(budget_of(host), 0, cancellation);
        OK(push_rows(stream));
        OK(windrow_stream_set_time_limit(stream.get(), 100));
        CHECK(windrow_stream_finish(stream.get()) == WINDROW_PENDING);
        if (how == FREED) {
            stream.reset();
        } else if (how == CANCELLED) {
            windrow_cancel(cancellation);
            FAILS(windrow_stream_resume(stream.get()), WINDROW_CANCELLED, "cancelled");
        } else if (how == PUSHED_TO) {
            FAILS(push(stream.get(), SHUFFLED), WINDROW_INVALID_ARGUMENT, "pending");
        } else {
            OK(windrow_stream_set_time_limit(stream.get(), 0));
            OK(windrow_stream_resume(stream.get()));
            CHECK(are_totals_of_many_rows(take(stream.get()), ROWS));
        }
        CHECK(host.bytes == 0 && host.open_files == 0);
        windrow_cancellation_free(cancellation);
    }
}

}  // namespace

int main() {
    the_hosts_pool_and_files();
    callbacks_that_fail();
    a_live_state_in_the_hosts_pool();
    a_shared_budget();
    spilling_on_request();
    slices_of_large_buffers();
    calls_in_steps();
    a_pending_call_that_is_given_up();
    std::printf("%d checks passed\n", checks);
}
