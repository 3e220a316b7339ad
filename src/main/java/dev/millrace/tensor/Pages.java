package dev.millrace.tensor;

import static java.lang.foreign.ValueLayout.JAVA_INT;
import static java.lang.foreign.ValueLayout.JAVA_LONG;

import java.lang.foreign.FunctionDescriptor;
import java.lang.invoke.MethodHandle;

/** The system's calls on whole pages, on Linux and macOS. They are bound when first used. */
public final class Pages {
  /** What may be done with a page. It is never both written and executed. */
  public enum Access {
    NONE(0),
    READ_WRITE(3),
    READ_EXECUTE(5);

    private final int bits;

    Access(int bits) {
      this.bits = bits;
    }
  }

  private static final int PRIVATE_AND_ANONYMOUS =
      System.getProperty("os.name", "").startsWith("Mac") ? 0x1002 : 0x22;
  private static final long MAP_FAILED = -1;
  private static final int MADV_DONTNEED = 4;
  private static final int MADV_HUGEPAGE = 14;
  private static final long PAGE_BYTES = pageBytes();

  private static final FunctionDescriptor ON_RANGE =
      FunctionDescriptor.of(JAVA_INT, JAVA_LONG, JAVA_LONG, JAVA_INT);
  private static final MethodHandle MADVISE = NativeMemory.function("madvise", ON_RANGE);
  private static final MethodHandle MPROTECT = NativeMemory.function("mprotect", ON_RANGE);
  private static final MethodHandle MUNMAP =
      NativeMemory.function("munmap", FunctionDescriptor.ofVoid(JAVA_LONG, JAVA_LONG));
  private static final MethodHandle MMAP =
      NativeMemory.function(
          "mmap",
          FunctionDescriptor.of(
              JAVA_LONG, JAVA_LONG, JAVA_LONG, JAVA_INT, JAVA_INT, JAVA_INT, JAVA_LONG));

  private Pages() {}

  /** Zeroed pages to read and write. Returns 0 if there is no room. */
  public static long map(long bytes) {
    try {
      long address =
          (long) MMAP.invokeExact(0L, bytes, Access.READ_WRITE.bits, PRIVATE_AND_ANONYMOUS, -1, 0L);
      return address == MAP_FAILED ? 0 : address;
    } catch (Throwable e) {
      throw new IllegalStateException("mmap failed", e);
    }
  }

  public static void unmap(long address, long bytes) {
    try {
      MUNMAP.invokeExact(address, bytes);
    } catch (Throwable e) {
      throw new IllegalStateException("munmap failed", e);
    }
  }

  /** Returns whether the system agreed. */
  public static boolean protect(long address, long bytes, Access access) {
    return apply(MPROTECT, address, bytes, access.bits);
  }

  /** For Linux only. Huge pages are faster to fault in, and to walk. */
  static void adviseHuge(long address, long bytes) {
    var _ = apply(MADVISE, address, bytes, MADV_HUGEPAGE);
  }

  /** Gives back the whole pages within a range. They stay mapped, with undefined contents. */
  static void discard(long address, long bytes) {
    long first = (address + PAGE_BYTES - 1) & -PAGE_BYTES;
    long end = (address + bytes) & -PAGE_BYTES;
    var _ = end > first && apply(MADVISE, first, end - first, MADV_DONTNEED);
  }

  private static long pageBytes() {
    try {
      return (int)
          NativeMemory.function("getpagesize", FunctionDescriptor.of(JAVA_INT)).invokeExact();
    } catch (Throwable e) {
      throw new IllegalStateException("getpagesize failed", e);
    }
  }

  private static boolean apply(MethodHandle function, long address, long bytes, int setting) {
    try {
      return (int) function.invokeExact(address, bytes, setting) == 0;
    } catch (Throwable e) {
      throw new IllegalStateException("a call on pages failed", e);
    }
  }
}
