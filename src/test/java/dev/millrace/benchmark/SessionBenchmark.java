package dev.millrace.benchmark;

import dev.millrace.engine.Engine;
import dev.millrace.engine.Executable;
import dev.millrace.engine.Invocation;
import dev.millrace.engine.Job;
import dev.millrace.engine.Value;
import dev.millrace.engine.model.ModelInput;
import dev.millrace.engine.model.ModelLease;
import dev.millrace.tensor.ArrayLiteral;
import dev.millrace.tensor.ArrayShape;
import dev.millrace.tensor.ElementType;
import dev.millrace.tensor.Literal;
import dev.millrace.tensor.MillraceException;
import dev.millrace.tensor.Shape;
import dev.millrace.tensor.format.RandomLiterals;
import dev.millrace.tensor.format.RawFormat;
import java.time.Duration;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.OptionalLong;
import java.util.concurrent.atomic.LongAdder;
import java.util.stream.IntStream;

/**
 * Tokens a second of decoding sessions on one transformer, by their number. Each has a client that
 * reads a token and feeds it back.
 */
public final class SessionBenchmark {
  private static final int LAYERS = 6;
  private static final int STATE = 2 * LAYERS + 1;
  private static final Duration WAIT = Duration.ofMinutes(1);

  static final String HEAD =
      """
      sum { a = f32[] parameter(0)  b = f32[] parameter(1)  ROOT c = f32[] add(a, b) }
      max { a = f32[] parameter(0)  b = f32[] parameter(1)  ROOT c = f32[] maximum(a, b) }
      ENTRY decode {
        position = s32[] parameter(%1$d)
        token = s32[] parameter(%2$d)
        embedding = f32[4096,1024] parameter(%3$d)
        zero = s32[] constant(0)
        nothing = f32[] constant(0)
        lowest = f32[] constant(-inf)
        length = s32[] constant(256)
        slot = s32[] remainder(position, length)
        looked_up = f32[1,1024] dynamic-slice(embedding, token, zero), dynamic_slice_sizes={1,1024}
        x0 = f32[1024] reshape(looked_up)
        places = s32[16,256] iota(), iota_dimension=1
        now = s32[16,256] broadcast(position), dimensions={}
        seen = pred[16,256] compare(places, now), direction=LE
        hidden = f32[16,256] broadcast(lowest), dimensions={}
      """;

  static final String LAYER =
      """
        keys# = f32[16,256,64] parameter(%2$d)
        values# = f32[16,256,64] parameter(%3$d)
        attention# = f32[1024,3072] parameter(%4$d)
        merge# = f32[1024,1024] parameter(%5$d)
        up# = f32[1024,4096] parameter(%6$d)
        down# = f32[4096,1024] parameter(%7$d)
        qkv# = f32[3072] dot(x#, attention#), lhs_contracting_dims={0}, rhs_contracting_dims={0}
        bounded# = f32[3072] tanh(qkv#)
        heads# = f32[48,1,64] reshape(bounded#)
        q# = f32[16,1,64] slice(heads#), slice={[0:16], [0:1], [0:64]}
        k# = f32[16,1,64] slice(heads#), slice={[16:32], [0:1], [0:64]}
        v# = f32[16,1,64] slice(heads#), slice={[32:48], [0:1], [0:64]}
        new_keys# = f32[16,256,64] dynamic-update-slice(keys#, k#, zero, slot, zero)
        new_values# = f32[16,256,64] dynamic-update-slice(values#, v#, zero, slot, zero)
        query# = f32[16,64] reshape(q#)
        scores# = f32[16,256] dot(query#, new_keys#), lhs_batch_dims={0}, lhs_contracting_dims={1}, rhs_batch_dims={0}, rhs_contracting_dims={2}
        masked# = f32[16,256] select(seen, scores#, hidden)
        top# = f32[16] reduce(masked#, lowest), dimensions={1}, to_apply=max
        tops# = f32[16,256] broadcast(top#), dimensions={0}
        shifted# = f32[16,256] subtract(masked#, tops#)
        raised# = f32[16,256] exponential(shifted#)
        total# = f32[16] reduce(raised#, nothing), dimensions={1}, to_apply=sum
        totals# = f32[16,256] broadcast(total#), dimensions={0}
        shares# = f32[16,256] divide(raised#, totals#)
        mixed# = f32[16,64] dot(shares#, new_values#), lhs_batch_dims={0}, lhs_contracting_dims={1}, rhs_batch_dims={0}, rhs_contracting_dims={1}
        flat# = f32[1024] reshape(mixed#)
        merged# = f32[1024] dot(flat#, merge#), lhs_contracting_dims={0}, rhs_contracting_dims={0}
        y# = f32[1024] add(x#, merged#)
        wide# = f32[4096] dot(y#, up#), lhs_contracting_dims={0}, rhs_contracting_dims={0}
        active# = f32[4096] tanh(wide#)
        narrow# = f32[1024] dot(active#, down#), lhs_contracting_dims={0}, rhs_contracting_dims={0}
        z# = f32[1024] add(y#, narrow#)
        x%1$d = f32[1024] tanh(z#)
      """;

  static final String TAIL =
      """
        logits = f32[4096] dot(x%d, embedding), lhs_contracting_dims={0}, rhs_contracting_dims={1}
        best = (f32[1], s32[1]) topk(logits), k=1, largest=true
        index = s32[1] get-tuple-element(best), index=1
        next = s32[] reshape(index)
        one = s32[] constant(1)
        later = s32[] add(position, one)
        ROOT result = (%ss32[], s32[]) tuple(%slater, next)
      }""";

  private SessionBenchmark() {}

  public static void main(String[] arguments) throws InterruptedException {
    try (Engine engine = Engine.create()) {
      publish(engine);
      try (ModelLease model = engine.models().lease("decoder");
          ModelLease loop = model.inLoop(STATE, Invocation.ENDLESS)) {
        System.out.println("sessions  tokens/s  over one");
        double one = 0;
        for (int sessions : new int[] {1, 2, 4, 8, 16}) {
          double rate = tokensPerSecond(engine, loop, sessions);
          one = sessions == 1 ? rate : one;
          System.out.printf("%8d %9.1f %9.2f%n", sessions, rate, rate / one);
        }
      }
    }
  }

  private static double tokensPerSecond(Engine engine, ModelLease loop, int sessions)
      throws InterruptedException {
    List<Value> state = new ArrayList<>();
    for (ModelInput input : loop.inputs()) {
      state.add(Value.of(ArrayLiteral.allocate((ArrayShape) input.shape())));
    }
    LongAdder tokens = new LongAdder();
    List<Job> jobs = IntStream.range(0, sessions).mapToObj(_ -> loop.call(state).submit()).toList();
    List<Thread> clients =
        jobs.stream().map(job -> Thread.ofPlatform().start(() -> decode(job, tokens))).toList();
    double best = 0;
    // The first rounds warm up, and compile the loop that the sessions share.
    for (int round = 0; round < 5; round++) {
      long before = tokens.sum();
      long start = System.nanoTime();
      Thread.sleep(2000);
      best = Math.max(best, (tokens.sum() - before) * 1e9 / (System.nanoTime() - start));
    }
    clients.forEach(Thread::interrupt);
    for (Thread client : clients) {
      client.join();
    }
    jobs.forEach(Job::cancel);
    jobs.forEach(engine.jobs()::delete);
    return best;
  }

  private static void decode(Job job, LongAdder tokens) {
    Literal token = ArrayLiteral.ofLongs(ArrayShape.of(ElementType.S32), 1);
    try {
      for (long step = 0; !Thread.currentThread().isInterrupted(); step++) {
        job.feed(token);
        token = job.poll(OptionalLong.of(step), 1, WAIT).values().getFirst().value();
        tokens.increment();
      }
    } catch (MillraceException e) {
      if (!Thread.currentThread().isInterrupted()) {
        throw e;
      }
    }
  }

  private static void publish(Engine engine) {
    StringBuilder hlo = new StringBuilder(HEAD.formatted(STATE - 1, STATE, STATE + 1));
    StringBuilder caches = new StringBuilder();
    for (int layer = 0; layer < LAYERS; layer++) {
      int w = STATE + 2 + 4 * layer;
      hlo.append(
          LAYER
              .formatted(layer + 1, 2 * layer, 2 * layer + 1, w, w + 1, w + 2, w + 3)
              .replace("#", String.valueOf(layer)));
      caches.append("new_keys%1$d, new_values%1$d, ".formatted(layer));
    }
    hlo.append(TAIL.formatted(LAYERS, "f32[16,256,64], ".repeat(2 * LAYERS), caches));
    Executable step = engine.compile(hlo.toString());
    List<Shape> parameters = step.signature().parameters();
    RandomLiterals random = new RandomLiterals(0);
    Map<Integer, Value> weights = new HashMap<>();
    for (int position = STATE + 1; position < parameters.size(); position++) {
      weights.put(position, Value.of(random.next(parameters.get(position))));
    }
    long bytes = weights.values().stream().mapToLong(it -> RawFormat.byteSize(it.shape())).sum();
    System.out.printf("%d MB of weights%n", bytes / 1_000_000);
    engine.models().publication("decoder", step).weights(weights).publish();
  }
}
