package dev.millrace.compiler.fft;

import dev.millrace.compiler.kernel.BodyBuilder;
import dev.millrace.compiler.kernel.Index;
import dev.millrace.compiler.scalar.Element;
import dev.millrace.compiler.task.TaskBuffer;
import dev.millrace.tensor.ArrayLiteral;
import java.util.List;
import java.util.function.BiConsumer;

/** The place in a program where a transform's loops go. */
public interface FftSite {
  /** One point of a loop in the making. An index is a row-major position. */
  interface LoopBody {
    BodyBuilder builder();

    /** An element of the transform's operand. */
    Element operand(Index flat);

    Element load(TaskBuffer buffer, Index flat);

    void store(TaskBuffer buffer, Index flat, Element element);
  }

  /** Adds a loop, whose body is given its axes. */
  void loop(List<Long> extents, BiConsumer<LoopBody, List<Index>> body);

  TaskBuffer constant(ArrayLiteral value);
}
