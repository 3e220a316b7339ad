package dev.millrace.backend.cpu.vector;

import static org.assertj.core.api.Assertions.assertThat;

import com.sun.management.ThreadMXBean;
import dev.millrace.backend.cpu.CodePath;
import dev.millrace.backend.cpu.CpuBackend;
import dev.millrace.engine.CompileOptions;
import dev.millrace.engine.Engine;
import dev.millrace.engine.Executable;
import dev.millrace.engine.TestEngines;
import dev.millrace.engine.Value;
import dev.millrace.engine.model.ModelLease;
import dev.millrace.tensor.Literal;
import dev.millrace.tensor.format.RandomLiterals;
import dev.millrace.testing.Tolerance;
import java.lang.management.ManagementFactory;
import java.time.Duration;
import java.time.Instant;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.stream.Stream;

/**
 * Runs programs that reach each kind of vector kernel on the fastest portable path. With {@code
 * warm}, each goes on until its vectors are no longer objects. Parameters named {@code w...} are
 * weights.
 */
final class PortablePrograms {
  /** The engine's own share of a call. A boxed kernel takes a hundred times as much. */
  private static final long MOST_HEAP_BYTES = 48 << 10;

  private static final Duration PATIENCE = Duration.ofSeconds(Long.getLong("patience", 120));

  private static final String DENSE =
      """
      e { x = SUM[ROWS,256] parameter(0)
        w = STORED[256,256] parameter(1)
        wide = SUM[256,256] convert(w)
        y = SUM[ROWS,256] dot(x, wide), lhs_contracting_dims={1}, rhs_contracting_dims={0} }""";

  private static final String DEQUANTIZED =
      """
      e { x = f32[1,256] parameter(0)
        w = s4[256,256] parameter(1)
        wzero = f32[256] parameter(2)
        wscale = f32[256] parameter(3)
        wide = f32[256,256] convert(w)
        zeros = f32[256,256] broadcast(wzero), dimensions={1}
        scales = f32[256,256] broadcast(wscale), dimensions={1}
        centred = f32[256,256] subtract(wide, zeros)
        scaled = f32[256,256] multiply(centred, scales)
        y = f32[1,256] dot(x, scaled), lhs_contracting_dims={1}, rhs_contracting_dims={0} }""";

  private static final String CONVOLUTIONS =
      """
      e { x = f32[1,16,16,32] parameter(0)
        w1 = f32[3,3,32,32] parameter(1)
        w2 = f32[3,3,1,32] parameter(2)
        wbias = f32[32] parameter(3)
        a = f32[1,16,16,32] convolution(x, w1), window={size=3x3 pad=1_1x1_1}, dim_labels=b01f_01io->b01f
        b = f32[1,16,16,32] convolution(a, w2), window={size=3x3 pad=1_1x1_1}, dim_labels=b01f_01io->b01f, feature_group_count=32
        bias = f32[1,16,16,32] broadcast(wbias), dimensions={3}
        c = f32[1,16,16,32] add(b, bias)
        d = f32[1,16,16,32] add(c, x)
        zero = f32[] constant(0)
        zeros = f32[1,16,16,32] broadcast(zero), dimensions={}
        y = f32[1,16,16,32] maximum(d, zeros) }""";

  private static final String ROWS =
      """
      sum { a = TYPE[] parameter(0) b = TYPE[] parameter(1) ROOT c = TYPE[] add(a, b) }
      ENTRY e { x = TYPE[128,100] parameter(0)
        powers = TYPE[128,100] exponential(x)
        zero = TYPE[] constant(0)
        sums = TYPE[128] reduce(powers, zero), dimensions={1}, to_apply=sum
        spread = TYPE[128,100] broadcast(sums), dimensions={0}
        shares = TYPE[128,100] divide(powers, spread)
        less = pred[128,100] compare(shares, x), direction=LT
        chosen = TYPE[128,100] select(less, powers, shares)
        ROOT y = OTHER[128,100] convert(chosen) }""";

  private PortablePrograms() {}

  public static void main(String[] arguments) {
    CodePath path = CodePath.Portable.fastest();
    boolean warms = arguments[0].equals("warm");
    List<String> programs =
        Stream.of(
                CONVOLUTIONS,
                ROWS.replace("TYPE", "f32").replace("OTHER", "f64"),
                ROWS.replace("TYPE", "f64").replace("OTHER", "f32"),
                DEQUANTIZED,
                dense("f32", "f32", 1),
                dense("f64", "f64", 7),
                dense("f32", "bf16", 12),
                dense("f32", "f16", 1),
                dense("f32", "u8", 1))
            .limit(warms ? Long.MAX_VALUE : 2)
            .toList();
    try (Engine engine = TestEngines.on(new CpuBackend(path, 1)).build()) {
      programs.forEach(program -> check(engine, program, warms));
    }
    System.out.println("path: " + path);
  }

  private static String dense(String sums, String stored, int rows) {
    return DENSE.replace("SUM", sums).replace("STORED", stored).replace("ROWS", "" + rows);
  }

  private static void check(Engine engine, String program, boolean warms) {
    Executable reference = engine.compile(program, CompileOptions.on("reference"));
    List<Literal> all =
        reference.signature().parameters().stream().map(new RandomLiterals(1)::next).toList();
    Map<Integer, Value> weights = new HashMap<>();
    List<Value> inputs = new ArrayList<>();
    for (int i = 0; i < all.size(); i++) {
      if (reference.signature().parameterNames().get(i).startsWith("w")) {
        weights.put(i, Value.of(all.get(i)));
      } else {
        inputs.add(Value.of(all.get(i)));
      }
    }
    engine
        .models()
        .publication("m", engine.compile(program))
        .weights(weights)
        .batching(false)
        .publish();
    try (ModelLease model = engine.models().lease("m")) {
      Literal cold = model.call(inputs).run().literal();
      new Tolerance(1e-3, 1e-4)
          .assertClose(cold, engine.run(reference, all.toArray(Literal[]::new)));
      Instant deadline = Instant.now().plus(PATIENCE);
      while (warms
          && heapBytesOfCall(model, inputs) > MOST_HEAP_BYTES + cold.asArray().shape().byteSize()) {
        assertThat(Instant.now()).as("vectors stay objects in %s", program).isBefore(deadline);
      }
      assertThat(model.call(inputs).run().literal()).as(program).isEqualTo(cold);
    }
  }

  private static long heapBytesOfCall(ModelLease model, List<Value> inputs) {
    ThreadMXBean threads = ManagementFactory.getPlatformMXBean(ThreadMXBean.class);
    long before = threads.getTotalThreadAllocatedBytes();
    model.call(inputs).run();
    return threads.getTotalThreadAllocatedBytes() - before;
  }
}
