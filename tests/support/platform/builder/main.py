import sys

from SCons.Script import Default, DefaultEnvironment

env = DefaultEnvironment()
env.Replace(CC="gcc", CXX="g++", AR="ar", RANLIB="ranlib", LINK="g++")
# As strict as ESP-IDF, and as old as the Arduino core's default.
env.Append(
    # Unoptimised, the program would not fit the 4 MB of the mock board.
    CCFLAGS=["-Og", "-Wall", "-Wextra", "-Werror"],
    CXXFLAGS=["-std=gnu++2b" if env.get("PIOFRAMEWORK") else "-std=gnu++11"],
)
env.Append(CXXFLAGS=["-fno-exceptions", "-fno-rtti"])
program = env.BuildProgram()
Default(program)

chip = env.BoardConfig().get("build.mcu")
esptool = f'"{sys.executable}" -m esptool --chip {chip} --port "$UPLOAD_PORT"'
env.AddPlatformTarget("upload", program, f"{esptool} write-flash --force 0x10000 $SOURCE")
