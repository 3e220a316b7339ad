package dev.millrace.benchmark;

import dev.millrace.backend.cpu.CodePath;
import dev.millrace.backend.cpu.CpuBackend;
import dev.millrace.engine.Engine;
import dev.millrace.engine.Executable;
import dev.millrace.engine.TestEngines;
import dev.millrace.engine.Value;
import dev.millrace.engine.model.ModelLease;
import dev.millrace.hlo.Instruction;
import dev.millrace.hlo.text.HloParser;
import dev.millrace.tensor.ArrayLiteral;
import dev.millrace.tensor.ArrayShape;
import dev.millrace.tensor.Literal;
import java.io.IOException;
import java.lang.foreign.MemorySegment;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Random;

/**
 * Times served models on the portable kernels beside machine code. The arguments are programs whose
 * inputs are named {@code input...}, as those of {@code benchmarks/served} are.
 */
public final class PortableBenchmark {
  private static final long NANOS = Long.getLong("seconds", 4) * 1_000_000_000;
  private static final int RANDOM_ELEMENTS = 10_007;

  private PortableBenchmark() {}

  public static void main(String[] files) throws IOException {
    System.out.printf("%-24s%12s%12s%8s%n", "model", "portable ms", "x86 ms", "ratio");
    CpuBackend portable =
        new CpuBackend(CodePath.Portable.fastest(), Runtime.getRuntime().availableProcessors());
    try (Engine first = TestEngines.on(portable).build();
        Engine second = TestEngines.on(new CpuBackend()).build()) {
      for (String file : files) {
        String text = Files.readString(Path.of(file));
        double slow = millis(first, text, NANOS);
        double fast = millis(second, text, NANOS / 4);
        System.out.printf(
            "%-24s%12.2f%12.2f%8.2f%n", Path.of(file).getFileName(), slow, fast, slow / fast);
      }
    }
  }

  private static double millis(Engine engine, String text, long nanos) {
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
    Executable executable = engine.compile(text);
    engine.models().publication("timed", executable).weights(weights).publish();
    double best = Double.POSITIVE_INFINITY;
    try (ModelLease model = engine.models().lease("timed")) {
      model.call(inputs).run();
      for (long end = System.nanoTime() + nanos; System.nanoTime() < end; ) {
        long start = System.nanoTime();
        model.call(inputs).run();
        best = Math.min(best, (double) (System.nanoTime() - start) / 1e6);
      }
      if (Boolean.getBoolean("profile")) {
        model
            .call(inputs)
            .options(it -> it.profile(true))
            .run()
            .profile()
            .orElseThrow()
            .kernels()
            .stream()
            .forEach(
                it -> System.out.printf("  %8.3f ms  %s %s%n", it.millis(), it.name(), it.lines()));
      }
    }
    return best;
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
