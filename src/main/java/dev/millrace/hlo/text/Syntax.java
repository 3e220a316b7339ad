package dev.millrace.hlo.text;

import dev.millrace.hlo.Attributes;
import dev.millrace.tensor.Shape;
import java.util.List;
import org.jspecify.annotations.Nullable;

/** A module as it is written, before its names are resolved. Offsets point into the text. */
final class Syntax {
  private Syntax() {}

  /**
   * A module.
   *
   * @param meshes the header's frontend attributes, where Shardy lists its meshes
   */
  record Program(
      String name,
      List<Block> blocks,
      int entry,
      int replicas,
      int partitions,
      String meshes,
      StackFrames frames) {}

  /**
   * A computation.
   *
   * @param callees the computations that its statements name
   * @param result the shape that its signature promises, if it has one
   */
  record Block(
      String name,
      int offset,
      List<Statement> statements,
      List<Reference> callees,
      int root,
      @Nullable Shape result) {}

  /**
   * An instruction.
   *
   * @param shape absent when the text leaves it to be inferred
   * @param inline a parameter's number or a constant's value, which stand in the parentheses
   */
  record Statement(
      String name,
      int offset,
      @Nullable Shape shape,
      String opcode,
      int opcodeOffset,
      List<Reference> operands,
      Attributes inline,
      List<Attribute> attributes) {}

  /** A use of a name, with the shape that may be written in front of it. */
  record Reference(String name, int offset, @Nullable Shape shape) {}

  /**
   * A {@code key=value} pair, whose value is read when its opcode asks for it.
   *
   * @param references the computations or instructions that the value names
   */
  record Attribute(
      String key, int offset, int valueStart, int valueEnd, List<Reference> references) {
    static @Nullable Attribute find(List<Attribute> attributes, String key) {
      for (Attribute attribute : attributes) {
        if (attribute.key.equals(key)) {
          return attribute;
        }
      }
      return null;
    }
  }
}
