package dev.millrace.hlo;

import dev.millrace.tensor.Shape;
import dev.millrace.tensor.Signature;
import dev.millrace.tensor.TupleShape;
import java.util.List;
import java.util.function.Predicate;
import java.util.stream.Stream;

/** A program: an entry computation and whatever it calls. */
public record HloModule(String name, Computation entry, int replicaCount, int partitionCount) {
  /** Every computation that the entry reaches, each after those it calls; the entry is last. */
  public List<Computation> computations() {
    return entry.withCallees();
  }

  /** Its instructions with such an opcode. Computations that have none are not walked. */
  public Stream<Instruction> instructions(Predicate<Opcode> wanted) {
    return computations().stream()
        .filter(computation -> computation.uses(wanted))
        .flatMap(computation -> computation.instructions().stream())
        .filter(instruction -> wanted.test(instruction.opcode()));
  }

  public Signature signature() {
    return new Signature(
        entry.parameters().stream().map(Instruction::name).toList(),
        entry.parameters().stream().<Shape>map(p -> p.shape().withoutLayout()).toList(),
        entry.root().shape().withoutLayout(),
        instructions(Opcode.INFEED::equals).map(HloModule::fedShape).distinct().toList(),
        instructions(Opcode.OUTFEED::equals).map(HloModule::fedShape).distinct().toList());
  }

  /** The shape of what an infeed or an outfeed moves, without its token. */
  public static Shape fedShape(Instruction feed) {
    return feed.shape() instanceof TupleShape(List<Shape> dataAndToken)
        ? dataAndToken.getFirst().withoutLayout()
        : feed.operand(0).shape().withoutLayout();
  }

  public HloModule withEntry(Computation newEntry) {
    return new HloModule(name, newEntry, replicaCount, partitionCount);
  }
}
