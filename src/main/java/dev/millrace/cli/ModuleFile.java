package dev.millrace.cli;

import dev.millrace.engine.Limit;
import dev.millrace.engine.Limits;
import dev.millrace.frontend.Program;
import dev.millrace.frontend.ProgramFormat;
import dev.millrace.hlo.HloException;
import dev.millrace.hlo.text.SourceText;
import dev.millrace.tensor.Fault;
import dev.millrace.tensor.MillraceException;
import dev.millrace.tensor.format.ReadBudget;
import dev.millrace.tensor.format.Refusals;
import java.io.BufferedInputStream;
import java.io.IOException;
import java.io.InputStream;
import java.lang.foreign.MemorySegment;
import java.nio.file.Path;
import java.util.function.Function;
import org.apache.commons.io.input.BoundedInputStream;

/** A program, and the name by which errors point into it. */
record ModuleFile(String name, Program program) {
  /** An error in a module, in the form that editors and compilers share. */
  static final class Diagnostic extends RuntimeException {
    private static final long serialVersionUID = 1;

    private Diagnostic(String message, HloException cause) {
      super(message, cause);
    }
  }

  /** The path {@code -} is standard input. A gzipped file is unpacked. */
  static ModuleFile read(Path path, Limits limits) {
    String name = path.toString().equals("-") ? "<stdin>" : path.toString();
    try (InputStream in = new BufferedInputStream(LocalFiles.open(path))) {
      in.mark(ProgramFormat.START_BYTES);
      byte[] start = in.readNBytes(ProgramFormat.START_BYTES);
      in.reset();
      Limit limit = Limit.onSizeOf(ProgramFormat.of(MemorySegment.ofArray(start)));
      long most = limits.get(limit);
      InputStream bounded =
          BoundedInputStream.builder().setInputStream(in).setMaxCount(most + 1).get();
      Program program = Program.read(bounded, ReadBudget.UNLIMITED);
      if (program.size() > most) {
        throw new MillraceException(
            Fault.TOO_LARGE,
            "%s is longer than %d bytes (%s)".formatted(name, most, limit.property()));
      }
      return new ModuleFile(name, program);
    } catch (IOException e) {
      throw Refusals.cannot("read", path, e);
    }
  }

  /** Applies an action to the program. A fault at a place in it becomes a {@link Diagnostic}. */
  <T> T with(Function<Program, T> action) {
    try {
      return action.apply(program);
    } catch (HloException e) {
      if (Exit.of(e.fault()) == Exit.BAD_MODULE) {
        throw new Diagnostic(at(e.line(), e.column(), "error: " + e.getMessage()), e);
      }
      throw new MillraceException(
          e.fault(), at(e.line(), e.column(), String.valueOf(e.getMessage())), e);
    }
  }

  /** A message, then the line that it is about with a caret under the place. */
  String at(int line, int column, String message) {
    if (line < 1) {
      return name + ": " + message;
    }
    String excerpt =
        SourceText.excerptWithCaret(program.text(), line, column).indent(2).stripTrailing();
    return "%s:%d:%d: %s\n%s".formatted(name, line, column, message, excerpt);
  }
}
