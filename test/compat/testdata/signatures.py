"""Prints, as a JSON object, what callers of the module ballast can rely on."""

import inspect
import json

import ballast

surface = {}
for name in ballast.__all__:
    exported = getattr(ballast, name)
    surface[name] = "callable" if callable(exported) else "value"
    if not callable(exported):
        continue
    parameters = list(inspect.signature(exported).parameters.values())
    surface[f"{name} requires"] = ", ".join(p.name for p in parameters if p.default is p.empty)
    for position, parameter in enumerate(parameters):
        place = "by keyword" if parameter.kind is parameter.KEYWORD_ONLY else f"at {position}"
        surface[f"{name}({parameter.name})"] = f"{parameter.kind.description} {place}, default {parameter.default!r}"
print(json.dumps(surface))
