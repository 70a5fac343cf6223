// Plans, streams and joins, and each way to fail. AddressSanitizer checks the ownership.
#include <cerrno>
#include <chrono>
#include <filesystem>
#include <thread>

#include <sys/wait.h>
#include <unistd.h>

#include "checks.h"

namespace {

void plans() {
    CHECK(std::string(windrow_version()) == WINDROW_VERSION);
    Plan plan = plan_of(TOTAL);
    CHECK(evaluate(plan.get(), batch_of(SHUFFLED)) == TOTALS);
    CHECK(evaluate(plan.get(), batch_of({})).empty());
    ArrowArray slice = batch_of(SHUFFLED);
    slice.offset = 1;
    slice.length = 3;
    CHECK(evaluate(plan.get(), slice) == Numbers({5, 10, 12}));

    ArrowSchema results;
    OK(windrow_plan_schema(plan.get(), &results));
    plan.reset();
    CHECK(results.n_children == 1 && std::string(results.children[0]->name) == "total");
    results.release(&results);

    const char *json = R"({"version": 1, "function": "sum", "args": [{"column": {"name": "sales"}}],
                           "clauses": [{"partition_by": [{"index": 0}]}]})";
    windrow_plan *sums;
    OK(windrow_plan_from_json(&SCHEMA, &json, 1, nullptr, &sums));
    CHECK(evaluate(sums, batch_of(SHUFFLED)) == Numbers({30, 12, 30, 12}));
    windrow_plan_free(sums);

    Plan nested = plan_of("max(sum(sales) OVER (PARTITION BY shop) * 2) OVER () + 1");
    CHECK(evaluate(nested.get(), batch_of(SHUFFLED)) == Numbers({61, 61, 61, 61}));
    json = R"({"version": 1, "exprs": [
        {"window": {"function": "count", "args": [], "clauses": []}}, {"apply": ["*", [0, 0]]}]})";
    OK(windrow_plan_from_json(&SCHEMA, &json, 1, nullptr, &sums));
    CHECK(evaluate(sums, batch_of(SHUFFLED)) == Numbers({16, 16, 16, 16}));
    windrow_plan_free(sums);
}

void refused_plans() {
    windrow_plan *plan;
    auto from_sql = [&](const char *text) {
        return windrow_plan_from_sql(&SCHEMA, &text, 1, nullptr, &plan);
    };
    FAILS(from_sql("sum(x) OVER ()"), WINDROW_INVALID_WINDOW, "windows[0]: line 1, column 5");
    CHECK(!plan);
    FAILS(from_sql("bool_or(day) OVER () AS b"), WINDROW_INVALID_WINDOW, "`b`, column `day`");
    FAILS(from_sql("rank() OVER () AS r QUALIFY r = 1"), WINDROW_INVALID_WINDOW, "QUALIFY");
    FAILS(from_sql("rank() OVER () LIMIT 1"), WINDROW_INVALID_WINDOW, "expected the end");
    FAILS(from_sql("* EXCLUDE (day)"), WINDROW_INVALID_WINDOW, "found `*`");
    FAILS(from_sql("\xff"), WINDROW_INVALID_ARGUMENT, "not UTF-8");
    FAILS(from_sql(nullptr), WINDROW_INVALID_ARGUMENT, "`windows[0]` is NULL");
    FAILS(windrow_plan_from_json(&SCHEMA, &TOTAL, 1, nullptr, &plan), WINDROW_INVALID_WINDOW, "line");
    FAILS(windrow_plan_from_sql(&SCHEMA, nullptr, 1, nullptr, &plan), WINDROW_INVALID_ARGUMENT, "NULL");
    FAILS(windrow_plan_from_sql(&SCHEMA, &TOTAL, 1, nullptr, nullptr), WINDROW_INVALID_ARGUMENT, "out");

    auto on_schema = [&](const ArrowSchema *schema) {
        return windrow_plan_from_sql(schema, &TOTAL, 1, nullptr, &plan);
    };
    const ArrowSchema released = {};
    FAILS(on_schema(nullptr), WINDROW_INVALID_ARGUMENT, "`schema` is NULL");
    FAILS(on_schema(&released), WINDROW_INVALID_ARGUMENT, "released");
    FAILS(on_schema(SCHEMA.children[0]), WINDROW_INVALID_ARGUMENT, "struct");
    ArrowSchema without_format = SCHEMA;
    without_format.format = nullptr;
    FAILS(on_schema(&without_format), WINDROW_INTERNAL, "a panic");
}

void refused_batches() {
    Plan plan = plan_of(TOTAL);
    ArrowArray batch = batch_of({{1, 1, INT64_MAX}, {1, 2, 1}});
    ArrowArray out;
    auto run = [&] { return windrow_plan_evaluate(plan.get(), &batch, nullptr, &out); };
    FAILS(run(), WINDROW_OVERFLOW, "window `total`, column `sales`");
    CHECK(!batch.release && !out.release);
    FAILS(run(), WINDROW_INVALID_ARGUMENT, "released");
    batch = batch_of(SHUFFLED);
    batch.n_children = 2;
    FAILS(run(), WINDROW_INVALID_DATA, "has 2 columns");
    batch = batch_of(SHUFFLED);
    batch.children[1]->length = 1;
    FAILS(run(), WINDROW_INVALID_DATA, "length");
    batch = batch_of(SHUFFLED);
    FAILS(windrow_plan_evaluate(nullptr, &batch, nullptr, &out), WINDROW_INVALID_ARGUMENT, "plan");
    batch = batch_of(SHUFFLED);
    FAILS(windrow_plan_evaluate(plan.get(), &batch, nullptr, nullptr), WINDROW_INVALID_ARGUMENT, "out");
    std::thread([] { CHECK(!*windrow_last_error()); }).join();
}

std::string rank_format(windrow_options *options) {
    Plan plan = plan_of("rank() OVER ()", options);
    windrow_options_free(options);
    ArrowSchema schema;
    OK(windrow_plan_schema(plan.get(), &schema));
    std::string format = schema.children[0]->format;
    schema.release(&schema);
    return format;
}

void options_and_threads() {
    windrow_options *options;
    OK(windrow_options_new("spark", &options));
    CHECK(rank_format(options) == "i");
    OK(windrow_options_from_json(R"({"version": 1, "settings": [{"rank_type": "int32"}]})", &options));
    CHECK(rank_format(options) == "i");
    FAILS(windrow_options_new("sparc", &options), WINDROW_INVALID_ARGUMENT, "unknown dialect");
    FAILS(windrow_options_from_json("{}", &options), WINDROW_INVALID_ARGUMENT, "version");

    for (size_t threads : {1, 3, 0}) {
        OK(windrow_options_new("standard", &options));
        FAILS(windrow_options_set_threads(options, 5000), WINDROW_INVALID_ARGUMENT, "at most");
        OK(windrow_options_set_threads(options, threads));
        Plan plan = plan_of(TOTAL, options);
        windrow_options_free(options);
        CHECK(are_totals_of_many_rows(evaluate(plan.get(), batch_of(many_rows(0, 70000))), 70000));
    }
}

void input_orders() {
    Plan plan = plan_of(TOTAL);
    windrow_stream *stream;
    OK(windrow_stream_new(plan.get(), 0, nullptr, &stream));
    OK(push(stream, SHUFFLED));
    CHECK(take(stream).empty());
    FAILS(windrow_stream_set_memory_limit(stream, 1, nullptr), WINDROW_INVALID_ARGUMENT, "first push");
    OK(windrow_stream_finish(stream));
    CHECK(take(stream) == TOTALS);
    ArrowSchema schema;
    OK(windrow_stream_schema(stream, &schema));
    CHECK(schema.n_children == 4);
    schema.release(&schema);
    FAILS(push(stream, SHUFFLED), WINDROW_INVALID_DATA, "finished");
    windrow_stream_free(stream);

    OK(windrow_stream_new(plan.get(), WINDROW_SORTED, nullptr, &stream));
    FAILS(push(stream, SHUFFLED), WINDROW_UNSORTED, "row 3");
    FAILS(windrow_stream_finish(stream), WINDROW_UNSORTED, "row 3");
    windrow_stream_free(stream);
    OK(windrow_stream_new(plan.get(), WINDROW_SORTED | WINDROW_UNCHECKED, nullptr, &stream));
    OK(push(stream, SHUFFLED));
    windrow_stream_free(stream);
    FAILS(windrow_stream_new(plan.get(), 64, nullptr, &stream), WINDROW_INVALID_ARGUMENT, "flag");

    size_t column = 0;
    const windrow_sort_key latest_first = {1, 1, 0};
    auto grouped = [&] {
        return windrow_stream_new_grouped(plan.get(), &column, 1, &latest_first, 1, 0, nullptr, &stream);
    };
    OK(grouped());
    OK(push(stream, {{1, 2, 20}, {1, 1, 10}, {2, 1, 5}}));
    CHECK(take(stream) == Numbers({30, 10}));
    FAILS(push(stream, {{2, 2, 7}}), WINDROW_UNSORTED, "row 4");
    windrow_stream_free(stream);
    column = 2;
    FAILS(grouped(), WINDROW_INVALID_WINDOW, "no partition key");

    // The rows of a batch that was refused must not go missing in silence.
    OK(windrow_stream_new(plan.get(), 0, nullptr, &stream));
    FAILS(windrow_stream_push(stream, nullptr), WINDROW_INVALID_ARGUMENT, "`batch` is NULL");
    FAILS(windrow_stream_finish(stream), WINDROW_INVALID_ARGUMENT, "`batch` is NULL");
    windrow_stream_free(stream);
}

void memory_limits() {
    windrow_options *options;
    OK(windrow_options_new("standard", &options));
    OK(windrow_options_set_threads(options, 1));
    Plan plan = plan_of(TOTAL, options);
    windrow_options_free(options);
    windrow_stream *stream = nullptr;
    auto run = [&](const char *spill_dir) {
        windrow_stream_free(stream);
        OK(windrow_stream_new(plan.get(), 0, nullptr, &stream));
        OK(windrow_stream_set_memory_limit(stream, 3 << 20, spill_dir));
        // A failure lasts, so the last call reports it.
        for (int64_t first = 0; first < 150000; first += 10000) push(stream, many_rows(first, 10000));
        return windrow_stream_finish(stream);
    };
    const std::filesystem::path temporary = std::filesystem::temp_directory_path();
    FAILS(run(nullptr), WINDROW_LIMIT, "window `total`");
    FAILS(run((temporary / "no" / "such" / "folder").c_str()), WINDROW_IO, "spill file");
    OK(run(temporary.c_str()));
    CHECK(are_totals_of_many_rows(take(stream), 150000));
    windrow_stream_free(stream);
}

void cancellations() {
    // Left alone, these windows would take minutes.
    const std::vector<const char *> windows(
        200, "mode(sales) OVER (ROWS BETWEEN shop PRECEDING AND day FOLLOWING)");
    Rows rows;
    for (int64_t row = 0; row < 200000; row++) {
        rows.push_back({row * 7919 % 100003, row * 104729 % 99991, row * 31 % 5003});
    }
    windrow_plan *plan;
    OK(windrow_plan_from_sql(&SCHEMA, windows.data(), windows.size(), nullptr, &plan));
    windrow_cancellation *cancellation = windrow_cancellation_new();
    windrow_stream *stream;
    OK(windrow_stream_new(plan, 0, cancellation, &stream));
    ArrowArray batch = batch_of(rows);
    ArrowArray out;
    std::thread other([&] {
        std::this_thread::sleep_for(std::chrono::milliseconds(100));
        windrow_cancel(cancellation);
    });
    FAILS(windrow_plan_evaluate(plan, &batch, cancellation, &out), WINDROW_CANCELLED, "cancelled");
    other.join();
    windrow_cancellation_free(cancellation);
    windrow_plan_free(plan);
    FAILS(push(stream, SHUFFLED), WINDROW_CANCELLED, "cancelled");
    windrow_stream_free(stream);
}

struct Source {
    size_t next_row;
    int last_status;
};

// Gives SHUFFLED a row at a time, and then ends or fails.
ArrowArrayStream source_of(int last_status) {
    ArrowArrayStream source = {};
    source.private_data = new Source{0, last_status};
    source.get_schema = [](ArrowArrayStream *, ArrowSchema *out) {
        *out = SCHEMA;
        return 0;
    };
    source.get_next = [](ArrowArrayStream *self, ArrowArray *out) {
        auto *state = static_cast<Source *>(self->private_data);
        const bool has_ended = state->next_row == SHUFFLED.size();
        *out = has_ended ? ArrowArray{} : batch_of({SHUFFLED[state->next_row++]});
        return has_ended ? state->last_status : 0;
    };
    source.get_last_error = [](ArrowArrayStream *) { return "the source broke"; };
    source.release = [](ArrowArrayStream *self) {
        delete static_cast<Source *>(self->private_data);
        self->release = nullptr;
    };
    return source;
}

void arrow_streams() {
    Plan plan = plan_of(TOTAL);
    ArrowArrayStream out;
    ArrowArray batch;
    auto connect = [&](ArrowArrayStream input, size_t bytes = 1 << 30) {
        windrow_stream *stream;
        OK(windrow_stream_new(plan.get(), 0, nullptr, &stream));
        OK(windrow_stream_set_memory_limit(stream, bytes, nullptr));
        return windrow_stream_connect(stream, &input, &out);
    };
    OK(connect(source_of(0)));
    Numbers totals;
    for (;;) {
        CHECK(out.get_next(&out, &batch) == 0);
        if (!batch.release) break;
        append_last_column(batch, totals);
    }
    CHECK(totals == TOTALS);

    // The output has one column more than the plan takes.
    FAILS(connect(out), WINDROW_INVALID_DATA, "total Int64), but the plan is for");
    CHECK(!out.release);
    FAILS(connect(out), WINDROW_INVALID_ARGUMENT, "released");

    OK(connect(source_of(EIO)));
    for (int attempt = 0; attempt < 2; attempt++) {
        CHECK(out.get_next(&out, &batch) == EINVAL);
        CHECK(std::strstr(out.get_last_error(&out), "the source broke"));
    }
    out.release(&out);
    OK(connect(source_of(0), 1));
    CHECK(out.get_next(&out, &batch) == ENOMEM);
    out.release(&out);
}

void null_rows_in_a_stream() {
    ArrowArrayStream source = source_of(0);
    source.get_next = [](ArrowArrayStream *, ArrowArray *out) {
        static const uint8_t all_but_second = 0b1101;
        *out = batch_of(SHUFFLED);
        out->buffers[0] = &all_but_second;
        out->null_count = 1;
        return 0;
    };
    windrow_stream *stream;
    OK(windrow_stream_new(plan_of(TOTAL).get(), 0, nullptr, &stream));
    ArrowArrayStream out;
    OK(windrow_stream_connect(stream, &source, &out));
    ArrowArray batch;
    CHECK(out.get_next(&out, &batch) == EINVAL);
    CHECK(std::strstr(out.get_last_error(&out), "can't be null"));
    out.release(&out);
}

void one_pointer_as_input_and_output() {
    Plan plan = plan_of(TOTAL);
    ArrowArray batch = batch_of(SHUFFLED);
    OK(windrow_plan_evaluate(plan.get(), &batch, nullptr, &batch));
    Numbers totals;
    append_last_column(batch, totals);
    CHECK(totals == TOTALS);

    windrow_stream *stream;
    OK(windrow_stream_new(plan.get(), 0, nullptr, &stream));
    ArrowArrayStream both = source_of(0);
    OK(windrow_stream_connect(stream, &both, &both));
    totals.clear();
    while (both.get_next(&both, &batch) == 0 && batch.release) append_last_column(batch, totals);
    CHECK(totals == TOTALS);
    both.release(&both);
}

void window_joins() {
    windrow_stream *stream;
    auto join = [&](const char *window, ArrowArrayStream right, uint32_t flags = 0) {
        const windrow_status status =
            windrow_stream_new_join(&SCHEMA, &right, &window, 1, nullptr, flags, nullptr, &stream);
        CHECK(!right.release);
        return status;
    };
    const char *rest = "sales - sum(sales) OVER (PARTITION BY shop ORDER BY day)";
    OK(join(rest, source_of(0)));
    OK(push(stream, {{2, 9, 100}, {1, 1, 100}}));
    OK(windrow_stream_finish(stream));
    CHECK(take(stream) == Numbers({88, 90}));
    windrow_stream_free(stream);

    auto fails = [&](windrow_status status, const char *text) {
        OK(push(stream, {{1, 9, 0}}));
        OK(windrow_stream_finish(stream));
        ArrowArray batch;
        FAILS(windrow_stream_next(stream, &batch), status, text);
        windrow_stream_free(stream);
    };
    OK(join(rest, source_of(0), WINDROW_SORTED));
    fails(WINDROW_UNSORTED, "row 2 of the right table");
    OK(join(rest, source_of(EIO)));
    fails(WINDROW_INVALID_DATA, "the source broke");

    // A stream that is freed unread releases its right table.
    OK(join(rest, source_of(0)));
    windrow_stream_free(stream);
    FAILS(join("rank() OVER (ORDER BY day)", source_of(0)), WINDROW_INVALID_WINDOW, "a left row");
    FAILS(join(rest, source_of(0), 1u << 20), WINDROW_INVALID_ARGUMENT, "flag");
    FAILS(join(rest, ArrowArrayStream{}), WINDROW_INVALID_ARGUMENT, "released");
}

// Plans from before the fork and after it work in the child, on the shared pool and on their own.
void forks() {
    const size_t rows = 200000;
    auto works = [&](const Plan &plan) {
        return are_totals_of_many_rows(evaluate(plan.get(), batch_of(many_rows(0, rows))), rows);
    };
    for (size_t threads : {0, 2}) {
        windrow_options *options;
        OK(windrow_options_new("standard", &options));
        OK(windrow_options_set_threads(options, threads));
        Plan plan = plan_of(TOTAL, options);
        windrow_options_free(options);
        CHECK(works(plan));
        // The sanitizer's allocator has locks that a fork doesn't mend, so the threads must be idle.
        std::this_thread::sleep_for(std::chrono::milliseconds(200));
        const pid_t child = fork();
        if (child == 0) {
            alarm(60);
            const bool both_work = works(plan) && works(plan_of(TOTAL));
            plan.reset();
            _exit(both_work ? EXIT_SUCCESS : EXIT_FAILURE);
        }
        int status = -1;
        CHECK(waitpid(child, &status, 0) == child && status == 0);
    }
}

}  // namespace

int main() {
    plans();
    refused_plans();
    refused_batches();
    options_and_threads();
    input_orders();
    memory_limits();
    cancellations();
    arrow_streams();
    null_rows_in_a_stream();
    one_pointer_as_input_and_output();
    window_joins();
    forks();
    std::printf("%d checks passed\n", checks);
}
