halyard_add_pytest(capi.serving capi)
