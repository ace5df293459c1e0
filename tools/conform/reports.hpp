// A run, written for other programs and for customers.
#pragma once

#include "conform/verdict.hpp"

namespace halyard::tools::conform {

std::string json_report(const Record& record);
std::string junit_report(const Record& record);
// One page that needs no other file, and runs no script.
std::string html_report(const Record& record);

}  // namespace halyard::tools::conform
