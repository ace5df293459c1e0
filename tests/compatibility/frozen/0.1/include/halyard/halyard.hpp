// The C++ API for applications.
#pragma once

#include "halyard/debug.hpp"
#include "halyard/device.hpp"
#include "halyard/interop.hpp"
#include "halyard/io.hpp"
#include "halyard/log.hpp"
