"""Run Python snippets, each in a process of its own with the named modules imported already. A line in, a line out."""

import gc
import importlib
import json
import os
import sys
import tempfile
import traceback

gc.disable()
for module in sys.argv[1:]:
    importlib.import_module(module)
gc.freeze()
gc.enable()

for line in sys.stdin:
    folder, variables, code = json.loads(line)
    with tempfile.TemporaryFile("w+") as output:
        if not os.fork():
            os.dup2(output.fileno(), 1)
            os.dup2(output.fileno(), 2)
            os.chdir(folder)
            os.environ.update(variables)
            try:
                exec(code, {})
            except BaseException:  # noqa: BLE001 - Whatever it is, this process must not go on reading lines.
                traceback.print_exc()
            sys.stdout.flush()
            os._exit(0)
        os.wait()
        output.seek(0)
        print(json.dumps(output.read()), flush=True)
