package dev.millrace.frontend.stablehlo;

import dev.millrace.hlo.Computation;
import dev.millrace.hlo.HloModule;
import dev.millrace.tensor.Shape;
import java.util.List;

/** A function that a framework exported, whose shapes may have symbolic sizes. */
public interface Exported {
  /** As the framework gave them, such as {@code params['w']}, or else {@code arg0} and so on. */
  List<String> parameterNames();

  List<Shape> parameterShapes();

  /** As the framework gave them, such as {@code result['logits']}, or else empty. */
  List<String> resultNames();

  List<Shape> resultShapes();

  /** Converts it for arguments of these shapes, unverified. Several results become a tuple. */
  HloModule toHlo(List<Shape> arguments);

  /** A module with this one's name and numbers of devices. */
  HloModule module(Computation main);
}
