// What the tests of the header share.
#pragma once

#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <memory>
#include <string>
#include <vector>

#include "../example/sales.h"

#define CHECK(condition) check(condition, #condition, __LINE__)
#define OK(call) CHECK((call) == WINDROW_OK)
#define FAILS(call, status, text) CHECK((call) == (status) && std::strstr(windrow_last_error(), text))

using Rows = std::vector<sale>;
using Numbers = std::vector<int64_t>;
using Plan = std::unique_ptr<windrow_plan, decltype(&windrow_plan_free)>;

const char *const TOTAL =
    "sum(sales) OVER (PARTITION BY shop ORDER BY day ROWS UNBOUNDED PRECEDING) AS total";
const Rows SHUFFLED = {{1, 2, 20}, {2, 1, 5}, {1, 1, 10}, {2, 2, 7}};
const Numbers TOTALS = {30, 5, 10, 12};
const ArrowSchema SCHEMA = sales_schema();
inline int checks = 0;

inline void check(bool holds, const char *condition, int line) {
    checks++;
    if (!holds) {
        std::fprintf(stderr, "line %d: %s\nlast error: %s\n", line, condition, windrow_last_error());
        std::exit(EXIT_FAILURE);
    }
}

inline ArrowArray batch_of(const Rows &rows) { return sales_batch(rows.data(), rows.size()); }

inline Plan plan_of(const char *window, const windrow_options *options = nullptr) {
    windrow_plan *plan;
    OK(windrow_plan_from_sql(&SCHEMA, &window, 1, options, &plan));
    return {plan, windrow_plan_free};
}

inline void append_last_column(ArrowArray &batch, Numbers &numbers) {
    const int64_t *values = int64_column(&batch, batch.n_children - 1);
    numbers.insert(numbers.end(), values, values + batch.length);
    batch.release(&batch);
}

inline Numbers evaluate(const windrow_plan *plan, ArrowArray batch) {
    ArrowArray results;
    OK(windrow_plan_evaluate(plan, &batch, nullptr, &results));
    CHECK(!batch.release);
    Numbers numbers;
    append_last_column(results, numbers);
    return numbers;
}

inline windrow_status push(windrow_stream *stream, const Rows &rows) {
    ArrowArray batch = batch_of(rows);
    return windrow_stream_push(stream, &batch);
}

inline Numbers take(windrow_stream *stream) {
    Numbers numbers;
    for (;;) {
        ArrowArray batch;
        OK(windrow_stream_next(stream, &batch));
        if (!batch.release) return numbers;
        append_last_column(batch, numbers);
    }
}

// Each of 100 shops sells 1 a day, so its total is the day's number.
inline Rows many_rows(int64_t first, int64_t count) {
    Rows rows;
    for (int64_t row = first; row < first + count; row++) rows.push_back({row % 100, row / 100, 1});
    return rows;
}

inline bool are_totals_of_many_rows(const Numbers &totals, size_t count) {
    for (size_t row = 0; row < totals.size(); row++) {
        if (totals[row] != int64_t(row / 100 + 1)) return false;
    }
    return totals.size() == count;
}
