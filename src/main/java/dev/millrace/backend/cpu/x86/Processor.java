package dev.millrace.backend.cpu.x86;

import static dev.millrace.backend.cpu.x86.Gpr.RAX;
import static dev.millrace.backend.cpu.x86.Gpr.RBX;
import static dev.millrace.backend.cpu.x86.Gpr.RCX;
import static dev.millrace.backend.cpu.x86.Gpr.RDI;
import static dev.millrace.backend.cpu.x86.Gpr.RSI;
import static dev.millrace.backend.cpu.x86.Mnemonic.MOV;

import com.sun.management.HotSpotDiagnosticMXBean;
import com.sun.management.VMOption;
import dev.millrace.tensor.MillraceException;
import java.lang.management.ManagementFactory;
import java.util.List;
import java.util.Set;

/** Asks the processor what it can do, by running code on it. That also shows that code can run. */
final class Processor {
  static final List<Isa> AVAILABLE = detect();

  static final boolean HAS_VNNI = AVAILABLE.contains(Isa.AVX512) && detectVnni();

  /** CPUID leaf 7, ECX. */
  private static final long VNNI_FEATURE = 1 << 11;

  /** CPUID leaf 1, ECX: FMA, XGETBV, AVX and F16C. */
  private static final long AVX_FEATURES = 1 << 12 | 1 << 27 | 1 << 28 | 1 << 29;

  /** CPUID leaf 7, EBX: AVX2; then AVX-512 F, DQ, BW and VL. */
  private static final long AVX2_FEATURES = 1 << 5;

  private static final long AVX512_FEATURES = 1 << 16 | 1 << 17 | 1 << 30 | 1L << 31;

  /** The registers that the operating system must save. */
  private static final long AVX_STATE = 0x06;

  private static final long AVX512_STATE = 0xE6;

  private Processor() {}

  private static List<Isa> detect() {
    String system = System.getProperty("os.name", "");
    if (!Set.of("amd64", "x86_64").contains(System.getProperty("os.arch", ""))
        || !(system.startsWith("Linux") || system.startsWith("Mac"))) {
      return List.of();
    }
    try {
      List<Isa> supported = probe();
      int allowed = Math.clamp(requestedAvxLevel() - 1L, 0, supported.size());
      return supported.subList(0, allowed);
    } catch (MillraceException forbidden) {
      System.getLogger(Processor.class.getName())
          .log(System.Logger.Level.WARNING, "Using portable kernels: " + forbidden.getMessage());
      return List.of();
    }
  }

  private static List<Isa> probe() {
    try (CodeUnit unit = new CodeUnit(Isa.AVX2, null)) {
      NativeFunction inEax = unit.function(code -> identify(code, RAX));
      NativeFunction inEbx = unit.function(code -> identify(code, RBX));
      NativeFunction inEcx = unit.function(code -> identify(code, RCX));
      NativeFunction savedState =
          unit.function(
              code -> {
                code.emit(MOV, RCX, 0);
                code.emit(Mnemonic.XGETBV);
                code.emit(Mnemonic.RET);
              });
      unit.install();
      if (inEax.call(0, 0, 0, 0) < 7 || !has(inEcx.call(1, 0, 0, 0), AVX_FEATURES)) {
        return List.of();
      }
      long features = inEbx.call(7, 0, 0, 0);
      long state = savedState.call(0, 0, 0, 0);
      if (!has(features, AVX2_FEATURES) || !has(state, AVX_STATE)) {
        return List.of();
      }
      return has(features, AVX512_FEATURES) && has(state, AVX512_STATE)
          ? List.of(Isa.AVX2, Isa.AVX512)
          : List.of(Isa.AVX2);
    }
  }

  private static boolean detectVnni() {
    try (CodeUnit unit = new CodeUnit(Isa.AVX2, null)) {
      NativeFunction inEcx = unit.function(code -> identify(code, RCX));
      unit.install();
      return has(inEcx.call(7, 0, 0, 0), VNNI_FEATURE);
    }
  }

  /** A function from a leaf and a subleaf of CPUID to one register of the answer. */
  private static void identify(Assembler code, Gpr answer) {
    code.emit(Mnemonic.PUSH, RBX);
    code.emit(MOV, RAX, RDI);
    code.emit(MOV, RCX, RSI);
    code.emit(Mnemonic.CPUID);
    code.emit(MOV, RAX, answer);
    code.emit(Mnemonic.POP, RBX);
    code.emit(Mnemonic.RET);
  }

  private static boolean has(long bits, long wanted) {
    return (bits & wanted) == wanted;
  }

  /**
   * {@code -XX:UseAVX}, if the operator set it. The JVM's own default avoids AVX-512 on early
   * Skylakes, for the sake of code with few vectors, which kernels are not.
   */
  private static int requestedAvxLevel() {
    try {
      VMOption option =
          ManagementFactory.getPlatformMXBean(HotSpotDiagnosticMXBean.class).getVMOption("UseAVX");
      boolean chosenByJvm =
          option.getOrigin() == VMOption.Origin.DEFAULT
              || option.getOrigin() == VMOption.Origin.ERGONOMIC;
      return chosenByJvm ? Integer.MAX_VALUE : Integer.parseInt(option.getValue());
    } catch (IllegalArgumentException noSuchOption) {
      return Integer.MAX_VALUE;
    }
  }
}
