// The state that the stand-in driver, its kernel executor and the stand-in libraries share.
#pragma once

#include <cstdint>
#include <cstring>
#include <functional>
#include <mutex>
#include <string>

#include "machine.h"

enum Status {
  SUCCESS = 0,
  INVALID_VALUE = 1,
  OUT_OF_MEMORY = 2,
  NO_DEVICE = 100,
  INVALID_CONTEXT = 201,
  NO_BINARY_FOR_GPU = 209,
  INVALID_HANDLE = 400,
  NOT_FOUND = 500,
  NOT_READY = 600,
  ILLEGAL_ADDRESS = 700,
  CAPTURE_UNSUPPORTED = 900,
};

// After these, as cuda.h 13.0 has it, all further work returns the same error.
inline bool isSticky(int status) {
  for (int sticky : {226, 700, 702, 710, 714, 715, 716, 717, 718, 719, 721, 810, 911}) {
    if (status == sticky) return true;
  }
  return false;
}

struct Gpu {
  int ordinal;
  int architecture;
  int retained;
  int sticky;
  uint64_t usedBytes;
};

// Whatever the driver hands out. It is never deleted, so a use after its release can be told.
struct Object {
  const char* kind;
  Gpu* gpu;
  bool live = true;
  explicit Object(const char* kind);
};

struct Stream;

// Thrown to leave a driver function with a status.
struct Refusal {
  int status;
};

// Records a broken rule, which fails the test, and refuses the call.
[[noreturn]] void violate(const std::string& rule, int status = INVALID_VALUE);

inline void require(bool holds, const char* rule) {
  if (!holds) violate(rule);
}

enum Needs { NOTHING, CONTEXT };

// Runs the body of an exported function under the one lock, after the checks that all share.
int guarded(const char* function, Needs needs, const std::function<void()>& body);

// Checks that an object is live and, unless any will do, that it belongs to the current context.
void check(const Object* object, bool anyContext = false);
void release(Object* object);
void requireNoCapture();
bool isCapturing(const Stream* stream);

// Work runs later, on the GPU's own thread.
void enqueue(Stream* stream, std::function<void()> work);

// The host memory behind a range of one GPU's addresses, which the host cannot dereference itself.
char* translate(const Gpu* gpu, uint64_t address, uint64_t bytes, uint64_t alignment = 1);
bool isDeviceAddress(uint64_t address);

const Machine* theMachine();
void runGrid(Gpu* gpu, const Entry& entry, char** parameters, unsigned blocks, unsigned threads);
uint32_t randomBelow(uint32_t limit);
