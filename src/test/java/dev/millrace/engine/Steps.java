package dev.millrace.engine;

import dev.millrace.status.LoopState;
import dev.millrace.tensor.TupleLiteral;

/** Step functions and loops whose state says exactly what they have been fed. */
public final class Steps {
  /** Adds what it is fed to its state, and gives the new total. */
  public static final String TOTAL =
      """
      ENTRY step {
        total = s32[] parameter(0)
        value = s32[] parameter(1)
        next = s32[] add(total, value)
        ROOT result = (s32[], s32[]) tuple(next, next)
      }""";

  /** The same for the sum of what all replicas are fed. */
  public static final String SHARED_TOTAL =
      """
      sum {
        a = s32[] parameter(0)
        b = s32[] parameter(1)
        ROOT c = s32[] add(a, b)
      }
      ENTRY step {
        total = s32[] parameter(0)
        value = s32[] parameter(1)
        all = s32[] all-reduce(value), replica_groups={}, to_apply=sum
        next = s32[] add(total, all)
        ROOT result = (s32[], s32[]) tuple(next, next)
      }""";

  /** Adds a random number too. */
  public static final String NOISY_TOTAL =
      """
      ENTRY step {
        total = s32[] parameter(0)
        value = s32[] parameter(1)
        low = s32[] constant(0)
        high = s32[] constant(1000000)
        noise = s32[] rng(low, high), distribution=rng_uniform
        noisy = s32[] add(value, noise)
        next = s32[] add(total, noisy)
        ROOT result = (s32[], s32[]) tuple(next, next)
      }""";

  /** Never comes back from a step in which it is fed 0. */
  public static final String STUCK_AT_ZERO =
      """
      is_zero {
        x = s32[] parameter(0)
        zero = s32[] constant(0)
        ROOT yes = pred[] compare(x, zero), direction=EQ
      }
      square {
        x = s32[] parameter(0)
        ROOT y = s32[] multiply(x, x)
      }
      ENTRY step {
        total = s32[] parameter(0)
        value = s32[] parameter(1)
        same = s32[] while(value), condition=is_zero, body=square
        next = s32[] add(total, same)
        ROOT result = (s32[], s32[]) tuple(next, next)
      }""";

  /**
   * A loop within a call, of as many steps as its argument says. Each gives its total and only then
   * takes a value to add, so it waits within a step. The result is the total times the steps.
   */
  public static final String PROMPTING =
      """
      more {
        carry = (s32[], s32[], s32[], token[]) parameter(0)
        done = s32[] get-tuple-element(carry), index=1
        steps = s32[] get-tuple-element(carry), index=2
        ROOT go = pred[] compare(done, steps), direction=LT
      }
      turn {
        carry = (s32[], s32[], s32[], token[]) parameter(0)
        total = s32[] get-tuple-element(carry), index=0
        done = s32[] get-tuple-element(carry), index=1
        steps = s32[] get-tuple-element(carry), index=2
        before = token[] get-tuple-element(carry), index=3
        asked = token[] outfeed(total, before), outfeed_shape=s32[]
        fed = (s32[], token[]) infeed(asked)
        value = s32[] get-tuple-element(fed), index=0
        after = token[] get-tuple-element(fed), index=1
        sum = s32[] add(total, value)
        one = s32[] constant(1)
        now = s32[] add(done, one)
        ROOT next = (s32[], s32[], s32[], token[]) tuple(sum, now, steps, after)
      }
      run {
        steps = s32[] parameter(0)
        zero = s32[] constant(0)
        start = token[] after-all()
        first = (s32[], s32[], s32[], token[]) tuple(zero, zero, steps, start)
        last = (s32[], s32[], s32[], token[]) while(first), condition=more, body=turn
        ROOT total = s32[] get-tuple-element(last), index=0
      }
      ENTRY main {
        steps = s32[] parameter(0)
        total = s32[] call(steps), to_apply=run
        ROOT result = s32[] multiply(total, steps)
      }""";

  private Steps() {}

  public static Invocation loop(Engine engine, String platform, String step, long steps) {
    CompileOptions options = CompileOptions.on(platform).withFeedLoop(new FeedLoop(1, steps));
    return engine.invoke(engine.compile(step, options)).arguments(Programs.s32(0));
  }

  /** Its step, and the first variable. */
  public static String describe(LoopState state) {
    return state.step()
        + ": "
        + ((TupleLiteral) state.value()).elements().getFirst().asArray().getLong(0);
  }
}
