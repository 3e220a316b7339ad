// A strict stand-in for libcuda.so.1. It exports the functions that Millrace calls, and others by
// which a test shapes the machine, injects errors, and asks for broken rules and leaks.
#include <dlfcn.h>
#include <unistd.h>

#include <condition_variable>
#include <deque>
#include <map>
#include <memory>
#include <thread>
#include <utility>
#include <vector>

#include "stand_in.h"

#define EXPORT extern "C" int
#define GUARDED(needs, ...) return guarded(__func__, needs, [&] { __VA_ARGS__; })

struct Work {
  std::function<void()> run;
  std::shared_ptr<bool> waitsFor, reaches;
};

struct Graph : Object {
  using Object::Object;
  std::vector<Work> work;
};

struct Stream : Object {
  using Object::Object;
  std::deque<Work> queue;
  Graph* capture = nullptr;
};

namespace {
struct Event : Object {
  using Object::Object;
  std::shared_ptr<bool> reached;
};

struct Module : Object {
  using Object::Object;
  void* library;
};

struct Function {
  Module* module;
  const Entry* entry;
};

struct Memory : Object {
  using Object::Object;
  char* host;
  uint64_t bytes;
};

// A device address is not canonical, so the host faults on it. None is ever handed out twice.
constexpr uint64_t DEVICE_BIT = 1ull << 62;
constexpr int OFFSET_BITS = 36, MOST_GPUS = 8;

struct Injection {
  int status, skip, times;
};

// It outlives the process's exit handlers, since the GPU's thread may still be running then.
struct State {
  std::mutex lock;
  std::condition_variable_any submitted, progressed;
  Gpu gpus[MOST_GPUS] = {};
  int gpuCount = MOST_GPUS, version = 13000, nextKernelStatus = SUCCESS;
  uint64_t capacity = 4ull << 30, seed = 1;
  std::vector<Memory*> blocks;
  std::map<char*, Memory*> pinned;
  std::vector<Stream*> streams;
  std::map<std::string, long> calls, live;
  std::map<std::string, Injection> injections;
  std::string violations;
}& state = *new State;

thread_local Gpu* current;
thread_local int captures;
thread_local const char* calling = "a stream";

// Unless a test says otherwise, odd GPUs are older. Only those of a pair are peers.
int architecture(int ordinal) {
  const int chosen = state.gpus[ordinal].architecture;
  return chosen ? chosen : ordinal % 2 ? 80 : 90;
}

void runOne(Stream* stream) {
  Work work = std::move(stream->queue.front());
  stream->queue.pop_front();
  try {
    if (work.run && !stream->gpu->sticky) work.run();
  } catch (Refusal&) {
    // A rule that is broken on a stream is a bad access.
    stream->gpu->sticky = ILLEGAL_ADDRESS;
  }
  if (work.reaches) *work.reaches = true;
  state.progressed.notify_all();
}

void serveStreams() {
  std::unique_lock<std::mutex> held(state.lock);
  for (bool rested = true;; ) {
    std::vector<Stream*> ready;
    for (Stream* stream : state.streams) {
      if (stream->queue.empty()) continue;
      const auto& awaited = stream->queue.front().waitsFor;
      if (!awaited || *awaited) ready.push_back(stream);
    }
    if (ready.empty()) {
      state.submitted.wait(state.lock);
      rested = false;
    } else if (randomBelow(rested ? 64 : 2) == 0) {
      const unsigned micros = randomBelow(300);
      held.unlock();
      usleep(micros);
      held.lock();
      rested = true;
    } else {
      runOne(ready[randomBelow(ready.size())]);
    }
  }
}

void push(Stream* stream, Work work) {
  check(stream);
  if (stream->capture) return stream->capture->work.push_back(std::move(work));
  stream->queue.push_back(std::move(work));
  state.submitted.notify_one();
}

void await(const Gpu* gpu, const std::function<bool()>& done) {
  requireNoCapture();
  state.progressed.wait(state.lock, done);
  if (gpu->sticky) throw Refusal{gpu->sticky};
}

char* pinnedRange(const void* host, uint64_t bytes) {
  auto after = state.pinned.upper_bound((char*)host);
  require(after != state.pinned.begin(), "an asynchronous copy needs pinned memory");
  const Memory* memory = (--after)->second;
  require((char*)host + bytes <= memory->host + memory->bytes, "a copy leaves its pinned memory");
  return (char*)host;
}

// The ranges must be good when the copy is asked for, and still good when it runs.
void copy(Stream* stream, uint64_t bytes, std::function<char*()> to, std::function<char*()> from) {
  require(to() + bytes <= from() || from() + bytes <= to(), "the ranges of a copy overlap");
  enqueue(stream, [=] { memcpy(to(), from(), bytes); });
}

std::function<char*()> on(const Gpu* gpu, uint64_t address, uint64_t bytes) {
  return [=] { return translate(gpu, address, bytes); };
}

Memory* newMemory(const char* kind, uint64_t bytes) {
  requireNoCapture();
  require(bytes > 0, "an allocation is empty");
  Memory* memory = new Memory(kind);
  memory->bytes = bytes;
  memory->host = (char*)memset(aligned_alloc(256, (bytes + 255) / 256 * 256), 0xff, bytes);
  return memory;
}

Memory* blockAt(uint64_t address) {
  const uint64_t number = (address ^ DEVICE_BIT) >> OFFSET_BITS;
  require(number < state.blocks.size(), "an address is not on any GPU");
  require(state.blocks[number]->live, "device memory is used after it was freed");
  return state.blocks[number];
}

void* loadLibrary(const char* image, size_t bytes) {
  std::string path = BUILD_FOLDER "/module-XXXXXX";
  const int file = mkstemp(path.data());
  require(write(file, image, bytes) == (ssize_t)bytes, "the stand-in cannot write a module");
  close(file);
  void* library = dlopen(path.c_str(), RTLD_NOW);
  unlink(path.c_str());
  if (!library) violate(dlerror());
  *(const Machine**)dlsym(library, "machine") = theMachine();
  return library;
}

void answer(const std::string& text, char* to, long room) { snprintf(to, room, "%s", text.c_str()); }
}  // namespace

Object::Object(const char* kind) : kind(kind), gpu(current) { state.live[kind]++; }

uint32_t randomBelow(uint32_t limit) {
  state.seed = state.seed * 6364136223846793005ull + 1442695040888963407ull;
  return (state.seed >> 32) * limit >> 32;
}

void violate(const std::string& rule, int status) {
  const std::string line = std::string(calling) + ": " + rule + "\n";
  fputs(("stand-in driver: " + line).c_str(), stderr);
  state.violations += line;
  throw Refusal{status};
}

int guarded(const char* function, Needs needs, const std::function<void()>& body) {
  std::lock_guard<std::mutex> held(state.lock);
  calling = function;
  state.calls[function]++;
  try {
    if (needs == CONTEXT) {
      if (!current || !current->retained) violate("no context is current", INVALID_CONTEXT);
      if (current->sticky) return current->sticky;
    }
    auto injection = state.injections.find(function);
    if (injection != state.injections.end() && injection->second.skip-- <= 0 &&
        injection->second.times-- > 0) {
      if (needs == CONTEXT && isSticky(injection->second.status)) current->sticky = injection->second.status;
      return injection->second.status;
    }
    body();
    return SUCCESS;
  } catch (Refusal& refusal) {
    return refusal.status;
  }
}

void check(const Object* object, bool anyContext) {
  if (!object) violate("a handle is null", INVALID_HANDLE);
  const std::string kind = object->kind;
  if (!object->live) violate("a " + kind + " is used after its release", INVALID_HANDLE);
  if (!anyContext && object->gpu != current) violate("a " + kind + " is of another context", INVALID_HANDLE);
}

void release(Object* object) {
  check(object);
  object->live = false;
  state.live[object->kind]--;
}

void requireNoCapture() {
  if (captures) violate("not allowed while this thread captures a graph", CAPTURE_UNSUPPORTED);
}

bool isCapturing(const Stream* stream) { return stream->capture; }
void enqueue(Stream* stream, std::function<void()> work) { push(stream, {std::move(work)}); }
bool isDeviceAddress(uint64_t address) { return address >> 47; }

char* translate(const Gpu* gpu, uint64_t address, uint64_t bytes, uint64_t alignment) {
  const Memory* memory = blockAt(address);
  const uint64_t offset = address % (1ull << OFFSET_BITS);
  require(memory->gpu == gpu, "an address is on another GPU");
  require(offset + bytes <= memory->bytes, "an access is out of range");
  require(offset % alignment == 0, "an access is misaligned");
  return memory->host + offset;
}

EXPORT cuInit(unsigned) {
  GUARDED(NOTHING, {
    static bool serving = (std::thread(serveStreams).detach(), true);
    if (serving && !state.gpuCount) throw Refusal{NO_DEVICE};
  });
}

EXPORT cuDriverGetVersion(int* version) { GUARDED(NOTHING, *version = state.version); }
EXPORT cuDeviceGetCount(int* count) { GUARDED(NOTHING, *count = state.gpuCount); }

EXPORT cuDeviceGet(int* device, int ordinal) {
  GUARDED(NOTHING, require(ordinal >= 0 && ordinal < state.gpuCount, "no such GPU"), *device = ordinal);
}

EXPORT cuDeviceGetAttribute(int* value, int attribute, int device) {
  GUARDED(NOTHING, {
    require(attribute == 75 || attribute == 76, "only the compute capability is known");
    *value = attribute == 75 ? architecture(device) / 10 : architecture(device) % 10;
  });
}

EXPORT cuDeviceCanAccessPeer(int* can, int device, int peer) { GUARDED(NOTHING, *can = (device ^ peer) == 1); }

EXPORT cuCtxEnablePeerAccess(Gpu* peer, unsigned) {
  GUARDED(CONTEXT, require((current->ordinal ^ peer->ordinal) == 1, "the GPUs are not peers"));
}

EXPORT cuDevicePrimaryCtxRetain(Gpu** context, int device) {
  GUARDED(NOTHING, {
    *context = &state.gpus[device];
    (*context)->ordinal = device;
    (*context)->retained++;
    state.live["context"]++;
  });
}

EXPORT cuDevicePrimaryCtxRelease_v2(int device) {
  GUARDED(NOTHING, require(state.gpus[device].retained-- > 0, "not retained"), state.live["context"]--);
}

EXPORT cuCtxSetCurrent(Gpu* context) { GUARDED(NOTHING, current = context); }

EXPORT cuMemGetInfo_v2(uint64_t* free, uint64_t* total) {
  GUARDED(CONTEXT, *free = state.capacity - current->usedBytes, *total = state.capacity);
}

EXPORT cuMemAlloc_v2(uint64_t* address, uint64_t bytes) {
  GUARDED(CONTEXT, {
    if (current->usedBytes + bytes > state.capacity) throw Refusal{OUT_OF_MEMORY};
    *address = DEVICE_BIT | state.blocks.size() << OFFSET_BITS;
    state.blocks.push_back(newMemory("device block", bytes));
    current->usedBytes += bytes;
  });
}

// The real one waits for the GPU. This one does not, so that work still queued is caught.
EXPORT cuMemFree_v2(uint64_t address) {
  GUARDED(CONTEXT, {
    requireNoCapture();
    Memory* memory = blockAt(address);
    require(address % (1ull << OFFSET_BITS) == 0, "not the start of a block");
    release(memory);
    free(memory->host);
    current->usedBytes -= memory->bytes;
  });
}

EXPORT cuMemHostAlloc(char** host, uint64_t bytes, unsigned) {
  GUARDED(CONTEXT, {
    Memory* memory = newMemory("pinned block", bytes);
    state.pinned[*host = memory->host] = memory;
  });
}

EXPORT cuMemFreeHost(char* host) {
  GUARDED(CONTEXT, {
    require(state.pinned.count(host), "not pinned memory");
    release(state.pinned[host]);
    state.pinned.erase(host);
    free(host);
  });
}

EXPORT cuMemcpyHtoDAsync_v2(uint64_t to, const void* from, uint64_t bytes, Stream* stream) {
  GUARDED(CONTEXT, copy(stream, bytes, on(current, to, bytes), [=] { return pinnedRange(from, bytes); }));
}

EXPORT cuMemcpyDtoHAsync_v2(void* to, uint64_t from, uint64_t bytes, Stream* stream) {
  GUARDED(CONTEXT, copy(stream, bytes, [=] { return pinnedRange(to, bytes); }, on(current, from, bytes)));
}

EXPORT cuMemcpyDtoDAsync_v2(uint64_t to, uint64_t from, uint64_t bytes, Stream* stream) {
  GUARDED(CONTEXT, copy(stream, bytes, on(current, to, bytes), on(current, from, bytes)));
}

EXPORT cuMemcpyPeerAsync(uint64_t to, Gpu* toGpu, uint64_t from, Gpu* fromGpu, uint64_t bytes, Stream* stream) {
  GUARDED(CONTEXT, copy(stream, bytes, on(toGpu, to, bytes), on(fromGpu, from, bytes)));
}

EXPORT cuMemsetD8Async(uint64_t to, unsigned char value, uint64_t bytes, Stream* stream) {
  GUARDED(CONTEXT, {
    const auto target = on(current, to, bytes);
    target();
    enqueue(stream, [=] { memset(target(), value, bytes); });
  });
}

EXPORT cuStreamCreate(Stream** stream, unsigned flags) {
  GUARDED(CONTEXT, {
    require(flags == 1, "a stream must be non-blocking");
    state.streams.push_back(*stream = new Stream("stream"));
  });
}

EXPORT cuStreamDestroy_v2(Stream* stream) {
  GUARDED(CONTEXT, {
    release(stream);
    for (const Work& work : stream->queue) require(!work.run, "a stream is destroyed while it has work");
    await(current, [&] { return stream->queue.empty(); });
    std::erase(state.streams, stream);
  });
}

EXPORT cuStreamSynchronize(Stream* stream) {
  GUARDED(CONTEXT, check(stream), await(current, [&] { return stream->queue.empty(); }));
}

EXPORT cuEventCreate(Event** event, unsigned) { GUARDED(CONTEXT, *event = new Event("event")); }
EXPORT cuEventDestroy_v2(Event* event) { GUARDED(CONTEXT, release(event), event->reached = nullptr); }

EXPORT cuEventRecord(Event* event, Stream* stream) {
  GUARDED(CONTEXT, {
    check(event);
    event->reached = std::make_shared<bool>(false);
    push(stream, {nullptr, nullptr, event->reached});
  });
}

EXPORT cuStreamWaitEvent(Stream* stream, Event* event, unsigned) {
  GUARDED(CONTEXT, check(event, true), push(stream, {nullptr, event->reached}));
}

EXPORT cuEventQuery(Event* event) {
  GUARDED(CONTEXT, check(event); if (event->reached && !*event->reached) throw Refusal{NOT_READY});
}

EXPORT cuEventSynchronize(Event* event) {
  GUARDED(CONTEXT, check(event), await(current, [reached = event->reached] { return !reached || *reached; }));
}

EXPORT cuModuleLoadData(Module** module, const CubinHeader* cubin) {
  GUARDED(CONTEXT, {
    require(!memcmp(cubin->magic, "stand-in", 8), "not a cubin of the stand-in compiler");
    if (cubin->architecture != architecture(current->ordinal)) violate("wrong architecture", NO_BINARY_FOR_GPU);
    void* library = loadLibrary((const char*)(cubin + 1), cubin->bytes);
    *module = new Module("module");
    (*module)->library = library;
  });
}

EXPORT cuModuleUnload(Module* module) { GUARDED(CONTEXT, release(module), dlclose(module->library)); }

EXPORT cuModuleGetFunction(Function** function, Module* module, const char* name) {
  GUARDED(CONTEXT, {
    check(module);
    const auto* entry = (const Entry*)dlsym(module->library, (std::string(name) + "_entry").c_str());
    if (!entry) violate("no such kernel", NOT_FOUND);
    *function = new Function{module, entry};
  });
}

EXPORT cuLaunchKernel(Function* function, unsigned blocks, unsigned gridY, unsigned gridZ,
                      unsigned threads, unsigned blockY, unsigned blockZ, unsigned sharedBytes,
                      Stream* stream, char*** parameters, void** extra) {
  GUARDED(CONTEXT, {
    check(function->module);
    require(gridY * gridZ * blockY * blockZ == 1 && !sharedBytes && !extra, "only plain launches are known");
    require(blocks > 0 && blocks < 1u << 31, "a grid's size is out of range");
    require(threads > 0 && threads <= (unsigned)std::min(function->entry->mostThreads, 1024), "a block is too large");
    require(function->entry->parameters * sizeof(char*) <= 4096, "more parameters than CUDA 12.0 takes");
    std::vector<char*> values;
    for (int n = 0; n < function->entry->parameters; n++) values.push_back(*parameters[n]);
    enqueue(stream, [=, gpu = current]() mutable {
      require(function->module->live, "a kernel runs after its module was unloaded");
      state.calls["kernel"]++;
      gpu->sticky = std::exchange(state.nextKernelStatus, SUCCESS);
      if (!gpu->sticky) runGrid(gpu, *function->entry, values.data(), blocks, threads);
    });
  });
}

EXPORT cuStreamBeginCapture_v2(Stream* stream, int) {
  GUARDED(CONTEXT, {
    check(stream);
    require(!stream->capture, "the stream captures already");
    stream->capture = new Graph("graph");
    captures++;
  });
}

EXPORT cuStreamEndCapture(Stream* stream, Graph** graph) {
  GUARDED(NOTHING, {
    require(stream->capture && captures, "this thread does not capture the stream");
    *graph = std::exchange(stream->capture, nullptr);
    captures--;
  });
}

EXPORT cuGraphInstantiateWithFlags(Graph** executable, Graph* graph, uint64_t) {
  GUARDED(CONTEXT, check(graph), *executable = new Graph("executable graph"), (*executable)->work = graph->work);
}

EXPORT cuGraphLaunch(Graph* executable, Stream* stream) {
  GUARDED(CONTEXT, check(executable); for (const Work& work : executable->work) push(stream, work));
}

EXPORT cuGraphDestroy(Graph* graph) { GUARDED(CONTEXT, release(graph), graph->work = {}); }
EXPORT cuGraphExecDestroy(Graph* executable) { GUARDED(CONTEXT, release(executable), executable->work = {}); }

// A fresh machine, as after a restart of the process.
EXPORT standInReset(int gpus, int version, long capacity, long seed) {
  GUARDED(NOTHING, {
    for (Gpu& gpu : state.gpus) gpu = {};
    state.gpuCount = gpus;
    state.version = version;
    state.capacity = capacity;
    state.seed = seed;
    state.nextKernelStatus = SUCCESS;
    state.calls.clear();
    state.live.clear();
    state.injections.clear();
    state.violations.clear();
  });
}

EXPORT standInArchitecture(int ordinal, int value) { GUARDED(NOTHING, state.gpus[ordinal].architecture = value); }

// After `skip` more calls of a function, the next `times` give the status.
EXPORT standInFail(const char* function, int status, int skip, int times) {
  GUARDED(NOTHING, state.injections[function] = {status, skip, times});
}

// The next kernel to run loses its context.
EXPORT standInCrash(int status) { GUARDED(NOTHING, state.nextKernelStatus = status); }
EXPORT standInCalls(const char* function, long* count) { GUARDED(NOTHING, *count = state.calls[function]); }
EXPORT standInViolations(char* text, long room) { GUARDED(NOTHING, answer(std::exchange(state.violations, ""), text, room)); }

EXPORT standInLeaks(char* text, long room) {
  GUARDED(NOTHING, {
    std::string leaks;
    for (const auto& [kind, count] : state.live) leaks += count ? std::to_string(count) + " " + kind + "\n" : "";
    answer(leaks, text, room);
  });
}
