package dev.millrace.backend.cpu.x86;

import static java.lang.foreign.ValueLayout.JAVA_LONG;

import dev.millrace.backend.cpu.task.Operands;
import dev.millrace.backend.cpu.task.Phase;
import dev.millrace.backend.cpu.task.Scratch;
import java.lang.foreign.FunctionDescriptor;
import java.lang.foreign.Linker;
import java.lang.foreign.MemorySegment;
import java.lang.invoke.MethodHandle;

/**
 * A function of four integers, which arrive in RDI, RSI, RDX and RCX. As the task of a phase those
 * are the table of operands, the two ends of the range, and the scratch.
 */
public final class NativeFunction implements Phase.Task {
  /** One handle serves every function, so the JVM compiles nothing for a new one. */
  private static final MethodHandle CALL =
      Linker.nativeLinker()
          .downcallHandle(
              FunctionDescriptor.of(JAVA_LONG, JAVA_LONG, JAVA_LONG, JAVA_LONG, JAVA_LONG));

  private final Label entry;
  private volatile MemorySegment code = MemorySegment.NULL;

  NativeFunction(Label entry) {
    this.entry = entry;
  }

  /** Where other functions of the same unit call it. */
  public Label entry() {
    return entry;
  }

  /** Returns what the function leaves in RAX. */
  public long call(long first, long second, long third, long fourth) {
    try {
      return (long) CALL.invokeExact(code, first, second, third, fourth);
    } catch (Throwable e) {
      throw new IllegalStateException("the function is not installed, or no longer", e);
    }
  }

  @Override
  public void run(Operands operands, long from, long to, Scratch scratch) {
    call(operands.table(), from, to, scratch.address());
  }

  void moveTo(long address) {
    code = MemorySegment.ofAddress(address);
  }
}
