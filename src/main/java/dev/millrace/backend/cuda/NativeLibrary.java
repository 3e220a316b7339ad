package dev.millrace.backend.cuda;

import java.lang.foreign.Arena;
import java.lang.foreign.FunctionDescriptor;
import java.lang.foreign.Linker;
import java.lang.foreign.MemoryLayout;
import java.lang.foreign.MemorySegment;
import java.lang.foreign.SymbolLookup;
import java.lang.foreign.ValueLayout;
import java.lang.invoke.MethodHandle;
import java.util.Arrays;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.ConcurrentHashMap;

/**
 * One of NVIDIA's shared libraries, whose functions take integers and pointers and give a status.
 */
final class NativeLibrary {
  private final SymbolLookup symbols;
  private final Map<String, MethodHandle> functions = new ConcurrentHashMap<>();

  private NativeLibrary(SymbolLookup symbols) {
    this.symbols = symbols;
  }

  /** Opens a path, or a name as the system's loader finds it. It stays loaded for good. */
  static Optional<NativeLibrary> open(String file) {
    try {
      return Optional.of(new NativeLibrary(SymbolLookup.libraryLookup(file, Arena.global())));
    } catch (IllegalArgumentException notLoadable) {
      return Optional.empty();
    }
  }

  /** Calls a function. Each argument is an Integer, a Long or a MemorySegment, as in C. */
  int call(String name, Object... arguments) {
    MethodHandle function = functions.computeIfAbsent(name, _ -> link(name, arguments));
    try {
      return (int) function.invokeExact(arguments);
    } catch (Throwable e) {
      throw new IllegalStateException(name + " could not be called", e);
    }
  }

  private MethodHandle link(String name, Object[] arguments) {
    MemoryLayout[] layouts =
        Arrays.stream(arguments).map(NativeLibrary::layout).toArray(MemoryLayout[]::new);
    return Linker.nativeLinker()
        .downcallHandle(
            symbols.findOrThrow(name), FunctionDescriptor.of(ValueLayout.JAVA_INT, layouts))
        .asSpreader(Object[].class, arguments.length);
  }

  private static MemoryLayout layout(Object argument) {
    return switch (argument) {
      case Integer _ -> ValueLayout.JAVA_INT;
      case Long _ -> ValueLayout.JAVA_LONG;
      case MemorySegment _ -> ValueLayout.ADDRESS;
      default -> throw new IllegalArgumentException("not a C argument: " + argument.getClass());
    };
  }
}
