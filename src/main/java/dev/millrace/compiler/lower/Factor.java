package dev.millrace.compiler.lower;

import dev.millrace.compiler.kernel.RightFactor;
import dev.millrace.compiler.lower.MatrixView.View;
import dev.millrace.compiler.task.TaskBuffer;
import dev.millrace.hlo.Instruction;
import java.util.List;
import java.util.Optional;

/** The form in which a kernel reads one operand of a dot. */
sealed interface Factor permits DotFactor, PackedFactor, ByteFactor {
  /** Where the matrices lie, with a contracted dimension of so many elements. */
  record Stored(TaskBuffer buffer, View view, long depth, Optional<Layer> layer) {
    Stored(TaskBuffer buffer, View view, long depth) {
      this(buffer, view, depth, Optional.empty());
    }
  }

  /** One of a stack of such, each so many elements after the last, that an {@code s32} picks. */
  record Layer(TaskBuffer number, long stride) {}

  RightFactor layout();

  List<ProductLowering.Need> needs();

  /** Emits any copy. The rows of a right factor are the contracted dimensions. */
  Stored store(Scope scope, Instruction dot, boolean isRight);
}
