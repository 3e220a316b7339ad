// A stand-in for libnvrtc: it compiles the kernels for the host, against the shim.
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <cstring>
#include <string>

#include "machine.h"

#define EXPORT extern "C" int

namespace {
constexpr int INVALID_OPTION = 5, COMPILATION_FAILED = 6;

struct Program {
  std::string source, log, cubin;
};

std::string readAll(FILE* file) {
  std::string all;
  char chunk[1 << 14];
  while (size_t bytes = fread(chunk, 1, sizeof chunk, file)) all.append(chunk, bytes);
  return all;
}

// For each line "KERNEL(threads) name(parameters) {", an Entry that the driver can call.
std::string entries(const std::string& source) {
  std::string all;
  for (size_t at = 0; (at = source.find("\nKERNEL(", at + 1)) != std::string::npos;) {
    const std::string line = source.substr(at + 1, source.find('\n', at + 1) - at);
    const size_t start = line.find(' ') + 1;
    const std::string name = line.substr(start, line.find('(', start) - start);
    const int count = std::count(line.begin(), line.end(), '*');
    all += "extern \"C\" const Entry " + name + "_entry = {[](char** p) { " + name + "(";
    for (int n = 0; n < count; n++) all += (n ? ", p[" : "p[") + std::to_string(n) + "]";
    all += "); }, " + std::to_string(count) + ", " + std::to_string(atoi(&line[7])) + "};\n";
  }
  return all;
}
}  // namespace

EXPORT nvrtcVersion(int* major, int* minor) { return *major = CUDA_MAJOR, *minor = BUILD_NUMBER, 0; }
EXPORT nvrtcGetNumSupportedArchs(int* count) { return *count = 3, 0; }
EXPORT nvrtcGetSupportedArchs(int* all) { return all[0] = CUDA_MAJOR < 13 ? 70 : 75, all[1] = 80, all[2] = 90, 0; }
EXPORT nvrtcCreateProgram(Program** program, const char* source) { return *program = new Program{source}, 0; }
EXPORT nvrtcDestroyProgram(Program** program) { return delete *program, 0; }
EXPORT nvrtcGetProgramLogSize(Program* program, size_t* bytes) { return *bytes = program->log.size() + 1, 0; }
EXPORT nvrtcGetProgramLog(Program* program, char* to) { return strcpy(to, program->log.c_str()), 0; }
EXPORT nvrtcGetCUBINSize(Program* program, size_t* bytes) { return *bytes = program->cubin.size(), 0; }
EXPORT nvrtcGetCUBIN(Program* program, char* to) { return program->cubin.copy(to, std::string::npos), 0; }

EXPORT nvrtcCompileProgram(Program* program, int count, const char** options) {
  CubinHeader header = {{'s', 't', 'a', 'n', 'd', '-', 'i', 'n'}};
  for (int n = 0; n < count; n++) sscanf(options[n], "--gpu-architecture=sm_%ld", &header.architecture);
  if (!header.architecture) return INVALID_OPTION;

  // GPUs of two architectures ask for the same source in turn.
  static thread_local std::string lastSource, library;
  if (program->source != lastSource) {
    std::string path = BUILD_FOLDER "/kernels-XXXXXX";
    FILE* file = fdopen(mkstemp(path.data()), "w");
    fputs((program->source + entries(program->source)).c_str(), file);
    fclose(file);
    const std::string command =
        "g++ -std=c++17 -O0 -w -pipe -fPIC -shared -nostdlib -mf16c -ffp-contract=off -fwrapv"
        " -fno-exceptions -fno-asynchronous-unwind-tables -fno-gnu-unique -Wl,-Bsymbolic"
        " -include '" SOURCE_FOLDER "/shim.h' -x c++ '" + path + "' -o '" + path + ".so' 2>&1";
    FILE* compiler = popen(command.c_str(), "r");
    program->log = readAll(compiler);
    const bool failed = pclose(compiler);
    unlink(path.c_str());
    if (failed) return COMPILATION_FAILED;
    file = fopen((path + ".so").c_str(), "r");
    library = readAll(file);
    fclose(file);
    unlink((path + ".so").c_str());
    lastSource = program->source;
  }
  header.bytes = library.size();
  program->cubin = std::string((char*)&header, sizeof header) + library;
  return 0;
}
