require("orca.entry").register()
