package dev.millrace.eval;

import dev.millrace.eval.random.RandomState;
import dev.millrace.hlo.DevicePosition;
import dev.millrace.hlo.HloException;
import dev.millrace.hlo.Instruction;
import dev.millrace.hlo.Route;
import dev.millrace.tensor.Fault;
import dev.millrace.tensor.Literal;
import java.util.List;

/** The effects of a replica that is alone and has no feeds. */
record Isolated(RandomState random, Runnable onCheckpoint) implements Effects {
  @Override
  public DevicePosition position() {
    return DevicePosition.ALONE;
  }

  @Override
  public Literal infeed(Instruction infeed) {
    throw new HloException(Fault.WRONG_STATE, infeed, "there is no infeed outside a job");
  }

  @Override
  public void outfeed(Instruction outfeed, Literal value) {
    throw new HloException(Fault.WRONG_STATE, outfeed, "there is no outfeed outside a job");
  }

  @Override
  public List<List<Literal>> exchange(
      Instruction collective, List<Integer> group, List<Literal> operands) {
    return List.of(operands);
  }

  @Override
  public void send(Instruction send, Route route, Literal value) {
    throw new HloException(Fault.WRONG_STATE, send, "there is no channel outside an execution");
  }

  @Override
  public Literal receive(Instruction done, Route route) {
    throw new HloException(Fault.WRONG_STATE, done, "there is no channel outside an execution");
  }

  @Override
  public void checkpoint() {
    onCheckpoint.run();
  }
}
