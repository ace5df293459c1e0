// A vendor's own kernels with their expected results, each a flag file for `halyard dispatch`.
#pragma once

namespace halyard::conformance {

// Adds the case Vendor.NAME for each file NAME.flags in the configured folder.
void register_vendor_cases();

}  // namespace halyard::conformance
