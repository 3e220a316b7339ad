package dev.millrace.benchmark;

import com.sun.management.ThreadMXBean;
import dev.millrace.backend.cpu.CodePath;
import dev.millrace.backend.cpu.CpuBackend;
import dev.millrace.engine.Engine;
import dev.millrace.engine.TestEngines;
import dev.millrace.engine.Value;
import dev.millrace.engine.model.ModelLease;
import dev.millrace.hlo.Instruction;
import dev.millrace.hlo.text.HloParser;
import dev.millrace.status.Profile;
import dev.millrace.tensor.ArrayLiteral;
import dev.millrace.tensor.ArrayShape;
import dev.millrace.tensor.Literal;
import java.io.IOException;
import java.lang.foreign.MemorySegment;
import java.lang.management.CompilationMXBean;
import java.lang.management.ManagementFactory;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Random;

/**
 * Times served models on the portable kernels beside machine code, in alternating rounds. The
 * arguments are programs whose inputs are named {@code input...}, as those of {@code
 * benchmarks/served} are. A vector that the JIT has left an object shows in the heap's column.
 * {@code -Dprofile=true} adds the time of each kernel.
 */
public final class PortableBenchmark {
  private static final int ROUNDS = 6;
  private static final long ROUND_NANOS = 400_000_000;

  /** The JIT has done its work when it has compiled for less than this during a round. */
  private static final long IDLE_JIT_MILLIS = 30;

  private static final int RANDOM_ELEMENTS = 10_007;

  private PortableBenchmark() {}

  private record Served(ModelLease model, List<Value> inputs) implements AutoCloseable {
    double millis() {
      long start = System.nanoTime();
      model.call(inputs).run();
      return (double) (System.nanoTime() - start) / 1e6;
    }

    double bestOfRound() {
      double best = Double.POSITIVE_INFINITY;
      for (long end = System.nanoTime() + ROUND_NANOS; System.nanoTime() < end; ) {
        best = Math.min(best, millis());
      }
      return best;
    }

    void warm() {
      CompilationMXBean jit = ManagementFactory.getCompilationMXBean();
      for (int idleRounds = 0; idleRounds < 2; ) {
        long before = jit.getTotalCompilationTime();
        bestOfRound();
        idleRounds = jit.getTotalCompilationTime() - before < IDLE_JIT_MILLIS ? idleRounds + 1 : 0;
      }
    }

    long heapBytes() {
      ThreadMXBean threads = ManagementFactory.getPlatformMXBean(ThreadMXBean.class);
      long before = threads.getTotalThreadAllocatedBytes();
      millis();
      return threads.getTotalThreadAllocatedBytes() - before;
    }

    Map<String, Double> kernelMillis() {
      Map<String, Double> best = new LinkedHashMap<>();
      for (int run = 0; run < 20; run++) {
        Profile profile = model.call(inputs).options(it -> it.profile(true)).run().profile().get();
        profile.kernels().forEach(it -> best.merge(it.name(), it.millis(), Math::min));
      }
      return best;
    }

    @Override
    public void close() {
      model.close();
    }
  }

  public static void main(String[] files) throws IOException {
    System.out.printf(
        "%-24s%12s%10s%8s%14s%10s%n",
        "model", "portable ms", "x86 ms", "ratio", "first call s", "heap KiB");
    CpuBackend portable =
        new CpuBackend(CodePath.Portable.fastest(), Runtime.getRuntime().availableProcessors());
    try (Engine first = TestEngines.on(portable).build();
        Engine second = TestEngines.on(new CpuBackend()).build()) {
      for (String file : files) {
        String text = Files.readString(Path.of(file));
        try (Served slow = serve(first, text);
            Served fast = serve(second, text)) {
          compare(Path.of(file).getFileName(), slow, fast);
        }
      }
    }
  }

  private static void compare(Path name, Served portable, Served x86) {
    double firstCall = portable.millis() / 1000;
    portable.warm();
    double slow = Double.POSITIVE_INFINITY;
    double fast = Double.POSITIVE_INFINITY;
    for (int round = 0; round < ROUNDS; round++) {
      slow = Math.min(slow, portable.bestOfRound());
      fast = Math.min(fast, x86.bestOfRound());
    }
    System.out.printf(
        "%-24s%12.2f%10.2f%8.2f%14.2f%10d%n",
        name, slow, fast, slow / fast, firstCall, portable.heapBytes() >> 10);
    if (Boolean.getBoolean("profile")) {
      Map<String, Double> others = x86.kernelMillis();
      portable
          .kernelMillis()
          .forEach(
              (kernel, millis) ->
                  System.out.printf("  %8.3f %8.3f  %s%n", millis, others.get(kernel), kernel));
    }
  }

  private static Served serve(Engine engine, String text) {
    Map<Integer, Value> weights = new HashMap<>();
    List<Value> inputs = new ArrayList<>();
    List<Instruction> parameters = HloParser.parse(text).entry().parameters();
    for (int i = 0; i < parameters.size(); i++) {
      Value value = Value.of(noise(parameters.get(i).arrayShape()));
      if (parameters.get(i).name().startsWith("input")) {
        inputs.add(value);
      } else {
        weights.put(i, value);
      }
    }
    engine.models().publication("timed", engine.compile(text)).weights(weights).publish();
    return new Served(engine.models().lease("timed"), inputs);
  }

  /** Matrices that keep the size of a signal, positive vectors, and integers of zero. */
  private static Literal noise(ArrayShape shape) {
    ArrayLiteral array = ArrayLiteral.allocate(shape);
    if (!shape.type().isFloat()) {
      return array;
    }
    Random random = new Random(1);
    long count = Math.min(RANDOM_ELEMENTS, shape.elementCount());
    for (long i = 0; i < count; i++) {
      array.setDouble(
          i,
          shape.rank() < 2
              ? 0.5 + random.nextDouble()
              : random.nextGaussian()
                  * Math.sqrt(
                      (double) shape.dimensions().getLast() / (double) shape.elementCount()));
    }
    MemorySegment data = array.data();
    for (long done = count * shape.type().bytes(); done < data.byteSize(); done *= 2) {
      MemorySegment.copy(data, 0, data, done, Math.min(done, data.byteSize() - done));
    }
    return array;
  }
}
