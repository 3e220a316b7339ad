package dev.millrace.backend.cpu;

import dev.millrace.backend.cpu.gemm.portable.PortableMicroKernels;
import dev.millrace.backend.cpu.vector.VectorApi;
import dev.millrace.backend.cpu.x86.Isa;
import dev.millrace.compiler.plan.Target;

/** One of the ways in which the CPU can run kernels. */
public sealed interface CodePath {
  /** Machine code for one of {@link Isa#available}. */
  record Machine(Isa isa) implements CodePath {
    public Machine {
      if (!Isa.available().contains(isa)) {
        throw new IllegalArgumentException(isa + " is not available here");
      }
    }

    @Override
    public Target.Tiles tiles() {
      return new Target.Tiles(
          isa.vectorBytes() / Float.BYTES, isa.vectorRegisters() / 8, isa.hasVnni());
    }
  }

  /** Java. */
  enum Portable implements CodePath {
    /** Only where {@link VectorApi#isPresent}. */
    VECTORS,
    ARRAYS;

    public static Portable fastest() {
      return VectorApi.isFast() ? VECTORS : ARRAYS;
    }

    @Override
    public Target.Tiles tiles() {
      PortableMicroKernels kernels = microKernels();
      return new Target.Tiles(kernels.vectorBytes() / Float.BYTES, kernels.tileVectors(), false);
    }

    PortableMicroKernels microKernels() {
      return this == VECTORS ? PortableMicroKernels.onVectors() : PortableMicroKernels.onArrays();
    }
  }

  static CodePath fastest() {
    return Isa.available().isEmpty() ? Portable.fastest() : new Machine(Isa.available().getLast());
  }

  Target.Tiles tiles();
}
