package dev.millrace.backend.cpu.vector;

import com.sun.management.HotSpotDiagnosticMXBean;
import java.lang.management.ManagementFactory;
import java.util.Set;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Whether {@code jdk.incubator.vector} is there, and worth using. */
public final class VectorApi {
  private static final Logger log = LoggerFactory.getLogger(VectorApi.class);
  private static final String MODULE = "jdk.incubator.vector";

  private static final class Loaded {
    static final boolean IS_PRESENT = ModuleLayer.boot().findModule(MODULE).isPresent() || load();
  }

  private VectorApi() {}

  /** The first call loads the module, if this JVM allows that. */
  public static boolean isPresent() {
    return Loaded.IS_PRESENT;
  }

  /** Only C2 makes instructions of it, and without FMA each lane would take a BigDecimal. */
  public static boolean isFast() {
    return flag("UseCompiler").equals("true")
        && flag("TieredStopAtLevel").equals("4")
        && !flag("UseJVMCICompiler").equals("true")
        && flag("UseFMA").equals("true")
        && isPresent()
        && Species.areInHardware();
  }

  /** Of all processors that the JVM has vectors for, only x86 before AVX-512 has so few. */
  public static int registers() {
    return Set.of("0", "1", "2").contains(flag("UseAVX")) ? 16 : 32;
  }

  /** Empty if this JVM has no such flag. */
  static String flag(String name) {
    HotSpotDiagnosticMXBean jvm =
        ManagementFactory.getPlatformMXBean(HotSpotDiagnosticMXBean.class);
    try {
      return jvm == null ? "" : jvm.getVMOption(name).getValue();
    } catch (IllegalArgumentException noSuchFlag) {
      return "";
    }
  }

  /**
   * A manifest cannot add a module, but ours exports the JDK's own means of adding one later. So
   * {@code java -jar} needs no flag.
   */
  private static boolean load() {
    try {
      Class.forName("jdk.internal.module.Modules")
          .getMethod("loadModule", String.class)
          .invoke(null, MODULE);
      return true;
    } catch (ReflectiveOperationException refused) {
      log.warn("Products are several times faster here with java --add-modules {}", MODULE);
      return false;
    }
  }
}
