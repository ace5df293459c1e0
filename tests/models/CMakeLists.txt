halyard_add_pytest(models models plain)
