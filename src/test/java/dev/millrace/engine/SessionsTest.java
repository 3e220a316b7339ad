package dev.millrace.engine;

import static dev.millrace.engine.Invocation.ENDLESS;
import static dev.millrace.engine.Programs.s32;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.within;

import dev.millrace.engine.JobStatus.State;
import dev.millrace.engine.model.Caller;
import dev.millrace.engine.model.ModelLease;
import dev.millrace.status.LoopState;
import dev.millrace.tensor.ArrayLiteral;
import dev.millrace.tensor.ArrayShape;
import dev.millrace.tensor.ElementType;
import dev.millrace.tensor.Fault;
import dev.millrace.tensor.Literal;
import dev.millrace.tensor.format.RandomLiterals;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.OptionalInt;
import java.util.OptionalLong;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

class SessionsTest extends EngineFixture {
  private static final long WEIGHT_BYTES = 4 << 20;

  /** Writes a row of its cache at each step, and gives the sums of all rows and its position. */
  private static final String DECODER =
      """
      sum {
        a = f32[] parameter(0)
        b = f32[] parameter(1)
        ROOT c = f32[] add(a, b)
      }
      ENTRY step {
        cache = f32[16,8] parameter(0)
        weights = f32[1024,1024] parameter(1)
        position = s32[] parameter(2)
        x = f32[1024] parameter(3)
        y = f32[1024] dot(x, weights), lhs_contracting_dims={0}, rhs_contracting_dims={0}
        rows = f32[128,8] reshape(y)
        nothing = f32[] constant(0)
        folded = f32[8] reduce(rows, nothing), dimensions={0}, to_apply=sum
        row = f32[1,8] reshape(folded)
        zero = s32[] constant(0)
        size = s32[] constant(16)
        slot = s32[] remainder(position, size)
        written = f32[16,8] dynamic-update-slice(cache, row, slot, zero)
        one = s32[] constant(1)
        next = s32[] add(position, one)
        sums = f32[8] reduce(written, nothing), dimensions={0}, to_apply=sum
        ROOT result = (f32[16,8], s32[], f32[8], s32[]) tuple(written, next, sums, position)
      }""";

  private final Literal weights = new RandomLiterals(1).next(f32(1024, 1024));

  @OnEachPlatform
  void aSessionKeepsItsVersionAndSharesItsWeights(String platform) {
    publish(platform);
    long loaded = usedBytes();
    List<Job> sessions = IntStream.range(0, 4).mapToObj(_ -> start(ENDLESS)).toList();
    engine.models().delete("decoder", Caller.DEFAULT);
    for (Job session : sessions) {
      check(session, 0, 0, 2);
      if (platform.equals("cpu")) {
        assertThat(usedBytes()).isLessThan(loaded + WEIGHT_BYTES / 2);
      }
    }
    sessions.forEach(Job::cancel);
    eventually(() -> usedBytes() < WEIGHT_BYTES);
  }

  @Test
  void sessionsThatAreReadyTogetherShareStepsAndGetWhatTheyWouldAlone() {
    publish("cpu");
    var users =
        IntStream.range(0, 5)
            .mapToObj(
                user ->
                    inBackground(
                        () -> {
                          Job session = start(ENDLESS);
                          int steps = 0;
                          // They differ in pace, and each goes on for a while after steps are
                          // shared.
                          for (int more = 3 + user; more > 0; more -= hasShared() ? 1 : 0) {
                            steps = check(session, user, steps, 1 + user % 3);
                            LoopState state = session.state(0);
                            assertThat(state.step()).isEqualTo(steps);
                            assertThat(state.value().leaves().getLast()).isEqualTo(s32(steps));
                          }
                          session.closeInfeed();
                          assertThat(session.join().literal().leaves().getLast())
                              .isEqualTo(s32(steps));
                          return steps;
                        }))
            .toList();
    users.forEach(user -> assertThat(user.join()).isPositive());
  }

  @Test
  void aSessionThatIsCancelledOrPoisonedLeavesTheOthersAlone() {
    publish("cpu");
    Job steady = start(ENDLESS);
    ArrayLiteral poison = ArrayLiteral.allocate(f32(1024));
    poison.setDouble(0, Double.NaN);
    Job poisoned;
    try (ModelLease model = engine.models().lease("decoder");
        ModelLease loop = model.inLoop(2, ENDLESS)) {
      poisoned = loop.call(initialState()).options(it -> it.infeed(poison, ENDLESS)).submit();
    }
    int steps = 0;
    while (!hasShared()) {
      steps = check(steady, 0, steps, 4);
    }
    assertThat(poisoned.cancel().state()).isEqualTo(State.CANCELLED);
    assertThat(poisoned.state(0).step()).isEqualTo(drain(poisoned).getFirst().size());
    check(steady, 0, steps, 4);
  }

  @Test
  void aSuspendedSessionGoesOnWithTheWeightsThatItHad(@TempDir Path store) {
    restart(settings -> settings.storeDirectory(store));
    publish("cpu");
    engine
        .models()
        .update("decoder", OptionalInt.empty(), Optional.of(List.of("*")), Caller.DEFAULT);
    Caller guest = new Caller("token:guest");
    String id;
    try (ModelLease model = engine.models().lease("decoder", OptionalInt.empty(), guest);
        ModelLease loop = model.inLoop(2, 6)) {
      id = loop.call(initialState()).submit().id();
    }
    check(engine.jobs().get(id, guest.id()), 0, 0, 2);

    restart(settings -> settings.storeDirectory(store));
    check(engine.jobs().get(id, guest.id()), 0, 2, 2);
    assertThat(usedBytes()).isLessThan(WEIGHT_BYTES * 3 / 2);
    engine.models().delete("decoder", Caller.DEFAULT);

    restart(settings -> settings.storeDirectory(store));
    Job session = engine.jobs().get(id, guest.id());
    check(session, 0, 4, 2);
    assertThat(session.join().literal().leaves().getLast()).isEqualTo(s32(6));
    assertRefused(
        () -> engine.executables().get(session.executableId(), guest.id()),
        Fault.NOT_FOUND,
        "no executable");
  }

  @Test
  void durableSessionsShareNoStepsAfterARestart(@TempDir Path store) {
    restart(settings -> settings.storeDirectory(store));
    publish("cpu");
    List<String> ids;
    try (ModelLease model = engine.models().lease("decoder");
        ModelLease loop = model.inLoop(2, ENDLESS)) {
      ids =
          IntStream.range(0, 4)
              .mapToObj(_ -> loop.call(initialState()).options(it -> it.durable(true)).submit())
              .map(Job::id)
              .toList();
    }

    restart(settings -> settings.storeDirectory(store));
    List<Job> sessions =
        ids.stream().map(id -> engine.jobs().get(id, Caller.DEFAULT.id())).toList();
    for (int step = 0; step < 120; step += 12) {
      int done = step;
      sessions.stream()
          .map(session -> inBackground(() -> check(session, 0, done, 12)))
          .toList()
          .forEach(user -> assertThat(user.join()).isEqualTo(done + 12));
    }
    assertThat(hasShared()).isFalse();
  }

  /** Feeds a user's next inputs, compares the outputs with plain Java's, and returns the steps. */
  private int check(Job session, int user, int done, int more) {
    IntStream.range(done, done + more).forEach(step -> session.feed(input(user, step)));
    for (int step = done; step < done + more; step++) {
      List<ArrayLiteral> output =
          session.poll(OptionalLong.of(step), 1, LONG).values().getFirst().value().leaves();
      assertThat(output.getLast()).isEqualTo(s32(step));
      for (int column = 0; column < 8; column++) {
        assertThat(output.getFirst().getDouble(column))
            .isCloseTo(expected(user, step, column), within(1e-3));
      }
    }
    return done + more;
  }

  private double expected(int user, int last, int column) {
    double sum = 0;
    for (int step = Math.max(0, last - 15); step <= last; step++) {
      for (int i = column; i < 1024; i += 8) {
        sum += weights.asArray().getDouble(hot(user, step) * 1024L + i);
      }
    }
    return sum;
  }

  private static ArrayLiteral input(int user, int step) {
    ArrayLiteral oneHot = ArrayLiteral.allocate(f32(1024));
    oneHot.setDouble(hot(user, step), 1);
    return oneHot;
  }

  private static int hot(int user, int step) {
    return (user * 131 + step * 7) % 1024;
  }

  private boolean hasShared() {
    var statistics =
        engine.models().status("decoder", Caller.DEFAULT).versions().getFirst().statistics();
    return statistics.batches().keySet().stream().anyMatch(size -> size > 1);
  }

  private void publish(String platform) {
    Executable step = engine.compile(DECODER, CompileOptions.on(platform));
    engine.models().publication("decoder", step).weights(Map.of(1, Value.of(weights))).publish();
  }

  private Job start(long steps) {
    try (ModelLease model = engine.models().lease("decoder");
        ModelLease loop = model.inLoop(2, steps)) {
      return loop.call(initialState()).submit();
    }
  }

  private static List<Value> initialState() {
    return List.of(Value.of(ArrayLiteral.allocate(f32(16, 8))), Value.of(s32(0)));
  }

  private long usedBytes() {
    return engine.devices().stream().mapToLong(it -> it.memory().usedBytes()).sum();
  }

  private static ArrayShape f32(long... sizes) {
    return ArrayShape.of(ElementType.F32, sizes);
  }
}
