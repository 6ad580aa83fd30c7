---
# meta/argument_specs.yml describes every variable. None has a value here, as that would win over the caller's
# module_defaults and the environment.
