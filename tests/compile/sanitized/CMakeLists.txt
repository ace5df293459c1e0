# The other folders' tests are too slow for a sanitizer, so this one takes their C++ through it.
halyard_add_pytest(compile-sanitized compile-step)
