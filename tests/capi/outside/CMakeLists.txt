halyard_add_pytest(capi.outside capi plain)
