import importlib
import json
import sys

name, keywords = sys.argv[1:]
print(importlib.import_module(f"{__package__}.{name}").main(**json.loads(keywords)))
