// A window operator for Acero, Arrow's C++ engine.
#pragma once

#include <string>
#include <vector>

#include <arrow/acero/options.h>
#include <arrow/status.h>

// For the node "window". It gives its input's columns and one for each window, in no promised order.
struct WindowNodeOptions : arrow::acero::ExecNodeOptions {
    // Each is SQL text, such as "rank() OVER (ORDER BY price) AS place".
    std::vector<std::string> windows;
    // Where rows go that the query's memory pool has no room for.
    std::string spill_dir;
};

arrow::Status RegisterWindowNode();
