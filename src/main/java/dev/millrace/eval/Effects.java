package dev.millrace.eval;

import dev.millrace.eval.random.RandomState;
import dev.millrace.hlo.Callback;
import dev.millrace.hlo.DevicePosition;
import dev.millrace.hlo.Instruction;
import dev.millrace.hlo.Route;
import dev.millrace.tensor.ArrayLiteral;
import dev.millrace.tensor.Literal;
import java.util.List;

/** How one replica meets the world while it is evaluated. Any method may block or throw. */
public interface Effects {
  /** A lone replica with no feeds, which nothing cancels. */
  static Effects none() {
    return new Isolated(new RandomState(0), () -> {});
  }

  /** A lone replica with no feeds, which stops when {@code checkpoint} throws. */
  static Effects none(Runnable checkpoint) {
    return new Isolated(new RandomState(0), checkpoint);
  }

  DevicePosition position();

  /** The next value fed in: the data alone, without the instruction's token. */
  Literal infeed(Instruction infeed);

  void outfeed(Instruction outfeed, Literal value);

  /**
   * Hands this replica's operands to the others in a collective, and waits for theirs.
   *
   * @param group the members' device numbers, this one's among them
   * @return each member's operands, in the order of {@code group}
   */
  List<List<Literal>> exchange(Instruction collective, List<Integer> group, List<Literal> operands);

  /** Puts a value on its way. It does not wait for the value to be received. */
  void send(Instruction send, Route route, Literal value);

  /** Waits for the oldest value on a route to this device. */
  Literal receive(Instruction done, Route route);

  /** Tells of a Python callback that was reached. The arrays are valid only during this call. */
  default void report(Callback callback, List<ArrayLiteral> operands) {}

  /** This replica's generator: the same object for a whole execution. */
  RandomState random();

  /** Called at each loop step and now and then in long operations; throws to stop the program. */
  void checkpoint();
}
