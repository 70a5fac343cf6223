// An engine's own frames and aggregates, results alone, and top-N.
#include <atomic>

#include "checks.h"

namespace {

// The columns shop and day of these rows, as starts and ends.
struct Frames {
    ArrowSchema schema = SCHEMA;
    ArrowArray array;

    explicit Frames(const Rows &rows) : array(batch_of(rows)) { schema.n_children = array.n_children = 2; }
};

using OverFrames = decltype(&windrow_plan_evaluate_row_frames);

windrow_status over_frames(OverFrames call, const char *window, const Rows &rows, Frames frames,
                           Numbers &results) {
    ArrowArray batch = batch_of(rows);
    const windrow_status status =
        call(plan_of(window).get(), &batch, &frames.schema, &frames.array, nullptr, &batch);
    CHECK(!frames.array.release);
    results.clear();
    if (status == WINDROW_OK) append_last_column(batch, results);
    return status;
}

void frames_of_row_numbers() {
    Numbers results;
    auto run = [&](const char *window, const Rows &frames) {
        return over_frames(windrow_plan_evaluate_row_frames, window, SHUFFLED, Frames(frames), results);
    };
    OK(run("sum(sales) OVER ()", {{2, 4, 0}, {0, 3, 0}, {1, 2, 0}}));
    CHECK(results == Numbers({17, 35, 5}));
    OK(run("count(sales) OVER ()", {{4, 4, 0}, {0, 4, 0}}));
    CHECK(results == Numbers({0, 4}));
    OK(run("min(sales) OVER ()", {{1, 1, 0}}));
    FAILS(run("sum(sales) OVER ()", {{0, 5, 0}}), WINDROW_INVALID_DATA, "there are 4 rows");
    FAILS(run("sum(sales) OVER ()", {{-1, 2, 0}}), WINDROW_INVALID_DATA, "starts must be row numbers");
    FAILS(run("sum(sales) OVER ()", {{2, 1, 0}}), WINDROW_INVALID_DATA, "after its end");
    FAILS(run("rank() OVER ()", {{0, 1, 0}}), WINDROW_INVALID_WINDOW, "ignores frames");
    FAILS(run("sum(sales) OVER () + 1", {{0, 1, 0}}), WINDROW_INVALID_WINDOW, "one call");
    FAILS(run("sum(sales) OVER (ROWS 1 PRECEDING EXCLUDE CURRENT ROW)", {{0, 1, 0}}),
          WINDROW_INVALID_WINDOW, "EXCLUDE");
}

void range_bounds_as_values() {
    const char *sum = "sum(sales) OVER (PARTITION BY shop ORDER BY day)";
    const Rows sorted = {{1, 1, 10}, {1, 4, 20}, {1, 6, 40}, {2, 5, 7}};
    const Rows bounds = {{0, 5, 0}, {4, 9, 0}, {2, 4, 0}, {1, 6, 0}};
    Numbers results;
    OK(over_frames(windrow_plan_evaluate_range_frames, sum, sorted, Frames(bounds), results));
    CHECK(results == Numbers({30, 60, 20, 7}));

    Frames starts_alone(bounds);
    ArrowSchema null_type = *SCHEMA.children[1];
    null_type.format = "n";
    null_type.flags = ARROW_FLAG_NULLABLE;
    ArrowSchema *fields[] = {SCHEMA.children[0], &null_type};
    starts_alone.schema.children = fields;
    starts_alone.array.children[1]->n_buffers = 0;
    OK(over_frames(windrow_plan_evaluate_range_frames, sum, sorted, starts_alone, results));
    CHECK(results == Numbers({10, 20, 60, 7}));

    FAILS(over_frames(windrow_plan_evaluate_range_frames, sum, sorted, Frames({{0, 1, 0}}), results),
          WINDROW_INVALID_DATA, "1 frames for 4 rows");
    FAILS(over_frames(windrow_plan_evaluate_range_frames, "sum(sales) OVER ()", sorted, Frames(bounds), results),
          WINDROW_INVALID_WINDOW, "ORDER BY");
}

// A polynomial hash, to which the order of rows matters. Its state may lie behind a pointer.
struct Hash {
    uint64_t value;
    uint64_t power;
};

struct Hasher {
    bool owns_states;
    std::string faulty;
    std::atomic<int> lifts{0};
    bool is_released = false;

    void store(Hash hash, windrow_state *state) const {
        if (owns_states) state->pointer = new Hash(hash);
        else std::memcpy(state->bytes, &hash, sizeof hash);
    }
    Hash load(const windrow_state *state) const {
        Hash hash;
        std::memcpy(&hash, owns_states ? state->pointer : state->bytes, sizeof hash);
        return hash;
    }
};

// The column `sales` of a batch, which keeps all of it alive.
void export_numbers(const Rows &rows, ArrowArray *out) {
    auto *batch = new ArrowArray(batch_of(rows));
    *out = *batch->children[2];
    out->private_data = batch;
    out->release = [](ArrowArray *self) {
        auto *batch = static_cast<ArrowArray *>(self->private_data);
        batch->release(batch);
        delete batch;
        self->release = nullptr;
    };
}

windrow_status plan_with(Hasher &hasher, const char *window, windrow_plan **plan) {
    ArrowSchema arguments = SCHEMA;
    arguments.n_children = 1;
    windrow_aggregate aggregate = {};
    aggregate.context = &hasher;
    aggregate.release = [](void *context) { static_cast<Hasher *>(context)->is_released = true; };
    aggregate.name = "hash";
    aggregate.arguments = &arguments;
    aggregate.result = SCHEMA.children[2];
    aggregate.lift = [](void *context, const ArrowArray *rows, windrow_state *states) -> const char * {
        auto *hasher = static_cast<Hasher *>(context);
        if (hasher->lifts++ > 0 && hasher->faulty == "lift") return "no more";
        for (int64_t row = 0; row < rows->length; row++) {
            hasher->store({uint64_t(int64_column(rows, 0)[row]), 31}, &states[row]);
        }
        return nullptr;
    };
    aggregate.combine = [](void *context, const windrow_state *earlier, const windrow_state *later,
                           windrow_state *out) -> const char * {
        auto *hasher = static_cast<Hasher *>(context);
        const Hash a = hasher->load(earlier);
        const Hash b = hasher->load(later);
        if (hasher->faulty == "combine" && a.value % 5 == 0) return "no more";
        hasher->store({a.value * b.power + b.value, a.power * b.power}, out);
        return nullptr;
    };
    aggregate.finish = [](void *context, const windrow_state *const *states, size_t count,
                          ArrowArray *out) -> const char * {
        auto *hasher = static_cast<Hasher *>(context);
        if (hasher->faulty == "finish") return "no more";
        Rows rows;
        for (size_t at = 0; at < count; at++) {
            rows.push_back({0, 0, states[at] ? int64_t(hasher->load(states[at]).value) : 0});
        }
        export_numbers(rows, out);
        return nullptr;
    };
    if (hasher.owns_states) {
        aggregate.destroy = [](void *, windrow_state *state) { delete static_cast<Hash *>(state->pointer); };
    }
    windrow_options *options;
    OK(windrow_options_new("standard", &options));
    OK(windrow_options_add_aggregate(options, &aggregate));
    const windrow_status status = windrow_plan_from_sql(&SCHEMA, &window, 1, options, plan);
    windrow_options_free(options);
    return status;
}

Rows hashed_rows() {
    Rows rows;
    for (int64_t row = 0; row < 6000; row++) rows.push_back({row / 2500, row, row * 7919 % 101});
    return rows;
}

void the_hosts_aggregates() {
    const Rows rows = hashed_rows();
    for (bool owns_states : {false, true}) {
        for (int64_t width : {0, 3, 40, 3000}) {
            Numbers expected;
            for (const sale &row : rows) {
                uint64_t hash = 0;
                for (int64_t at = std::max(row.shop * 2500, row.day - width); at <= row.day; at++) {
                    if (rows[at].sales > 9) hash = hash * 31 + rows[at].sales;
                }
                expected.push_back(int64_t(hash));
            }
            Hasher hasher{owns_states, ""};
            const std::string window = "HASH(sales) FILTER (WHERE sales > 9) OVER (PARTITION BY shop "
                                       "ORDER BY day ROWS " + std::to_string(width) + " PRECEDING)";
            windrow_plan *plan;
            OK(plan_with(hasher, window.c_str(), &plan));
            CHECK(evaluate(plan, batch_of(rows)) == expected);
            CHECK(hasher.lifts < 100);

            windrow_stream *stream;
            OK(windrow_stream_new(plan, WINDROW_SORTED, nullptr, &stream));
            windrow_plan_free(plan);
            Numbers streamed;
            for (auto first = rows.begin(); first != rows.end(); first += 500) {
                OK(push(stream, Rows(first, first + 500)));
                for (int64_t hash : take(stream)) streamed.push_back(hash);
            }
            CHECK(streamed == expected && !hasher.is_released);
            windrow_stream_free(stream);
            CHECK(hasher.is_released);
        }
    }
}

void aggregates_that_fail() {
    windrow_plan *plan;
    for (const char *callback : {"lift", "combine", "finish"}) {
        Hasher hasher{true, callback};
        OK(plan_with(hasher, "hash(sales) OVER (ORDER BY day ROWS 9 PRECEDING) AS h", &plan));
        ArrowArray batch = batch_of(hashed_rows());
        FAILS(windrow_plan_evaluate(plan, &batch, nullptr, &batch), WINDROW_HOST, "failed: no more");
        CHECK(std::strstr(windrow_last_error(), callback) && std::strstr(windrow_last_error(), "`h`"));
        windrow_plan_free(plan);
    }
    Hasher hasher{false, ""};
    FAILS(plan_with(hasher, "hash(sales, day) OVER ()", &plan), WINDROW_INVALID_WINDOW, "takes (Int64)");
    CHECK(hasher.is_released);
    const windrow_aggregate empty = {};
    FAILS(windrow_options_add_aggregate(nullptr, &empty), WINDROW_INVALID_ARGUMENT, "name");
}

void results_alone() {
    windrow_stream *stream;
    for (const char *window : {"sum(sales) OVER (PARTITION BY shop)",
                               "sum(sales) OVER (PARTITION BY shop) + 0 * rank() OVER (ROWS day PRECEDING)"}) {
        OK(windrow_stream_new(plan_of(window).get(), WINDROW_RESULTS_ONLY, nullptr, &stream));
        FAILS(windrow_stream_set_top_n(stream, 0, 1), WINDROW_INVALID_ARGUMENT, "alone");
        OK(windrow_stream_set_max_batch_rows(stream, 2));
        ArrowArray batch = batch_of(SHUFFLED);
        batch.offset = 1;
        batch.length = 3;
        OK(windrow_stream_push(stream, &batch));
        OK(windrow_stream_finish(stream));
        ArrowSchema schema;
        OK(windrow_stream_schema(stream, &schema));
        OK(windrow_stream_next(stream, &batch));
        CHECK(schema.n_children == 1 && batch.n_children == 1);
        schema.release(&schema);
        Numbers first;
        append_last_column(batch, first);
        CHECK(first == Numbers({12, 10}) && take(stream) == Numbers{12});
        windrow_stream_free(stream);
    }
    const uint32_t both = WINDROW_RESULTS_ONLY | WINDROW_ANY_OUTPUT_ORDER;
    FAILS(windrow_stream_new(plan_of(TOTAL).get(), both, nullptr, &stream), WINDROW_INVALID_ARGUMENT, "order");
}

void top_n() {
    const Plan plan = plan_of("rank() OVER (PARTITION BY shop ORDER BY day DESC)");
    windrow_stream *stream;
    auto run = [&] {
        for (int64_t first = 0; first < 20000; first += 5000) OK(push(stream, many_rows(first, 5000)));
        OK(windrow_stream_finish(stream));
        const Numbers last_column = take(stream);
        windrow_stream_free(stream);
        return last_column;
    };
    OK(windrow_stream_new(plan.get(), 0, nullptr, &stream));
    OK(windrow_stream_set_top_n(stream, 0, 2));
    Numbers ranks(200, 1);
    std::fill_n(ranks.begin(), 100, 2);
    CHECK(run() == ranks);

    OK(windrow_stream_new_partial_top_n(plan.get(), 2, 0, nullptr, &stream));
    CHECK(run() == Numbers(200, 1));
    FAILS(windrow_stream_new_partial_top_n(plan_of(TOTAL).get(), 2, 0, nullptr, &stream),
          WINDROW_INVALID_WINDOW, "rank");
    OK(windrow_stream_new(plan.get(), 0, nullptr, &stream));
    FAILS(windrow_stream_set_max_batch_rows(stream, 0), WINDROW_INVALID_ARGUMENT, "is 0");
    FAILS(windrow_stream_set_top_n(stream, 1, 2), WINDROW_INVALID_WINDOW, "no window at position 1");
    windrow_stream_free(stream);
}

}  // namespace

int main() {
    frames_of_row_numbers();
    range_bounds_as_values();
    the_hosts_aggregates();
    aggregates_that_fail();
    results_alone();
    top_n();
    std::printf("%d checks passed\n", checks);
}
