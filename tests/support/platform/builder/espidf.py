"""Compiles what the project's CMake components register, as the real builder does."""

import subprocess
from pathlib import Path

from SCons.Script import COMMAND_LINE_TARGETS, DefaultEnvironment

env = DefaultEnvironment()
sdk, build = Path(env.PioPlatform().get_dir(), "sdk"), Path(env.subst("$BUILD_DIR"))
for header in (sdk / "headers.txt").read_text().split():
    (build / "sdk" / header).parent.mkdir(parents=True, exist_ok=True)
    (build / "sdk" / header).write_text('#include "mock.h"\n')
target = env.BoardConfig().get("build.mcu")
env.Append(CPPPATH=[str(sdk), str(build / "sdk")], CPPDEFINES=["ESP_PLATFORM"])
env.Append(CPPDEFINES=[("CONFIG_IDF_TARGET", env.StringifyMacro(target))])
env.Append(PIOBUILDFILES=[env.Object(str(build / "mock.o"), str(sdk / "mock.cpp"))])

source_dir = Path(env.subst("$PROJECT_SRC_DIR"))
components = [source_dir, *Path(env.subst("$PROJECT_DIR")).glob("components/*")]
registered = []
for folder in [] if "__test" in COMMAND_LINE_TARGETS else components:
    script = ["cmake", f"-DCOMPONENT={folder}", "-P", sdk / "describe_component.cmake"]
    lines = subprocess.run(script, check=True, capture_output=True, text=True).stderr.splitlines()
    facts = {key: items.split(";") for key, _, items in (line.partition("=") for line in lines)}
    env.Append(CPPPATH=[str(folder / path) for path in facts["includes"] if path])
    registered.append((folder, facts))
for folder, facts in registered:
    component = env.Clone()
    component.Append(CCFLAGS=facts.get("options", []), CPPDEFINES=facts.get("definitions", []))
    for source in facts["sources"]:
        # The real builder may name an object after its file alone, so names have to differ.
        output = build / folder.name / f"{Path(source).name}.o"
        env.Append(PIOBUILDFILES=[component.Object(str(output), str(folder / source))])
env.AddBuildMiddleware(lambda node: None, f"{source_dir}/*")
