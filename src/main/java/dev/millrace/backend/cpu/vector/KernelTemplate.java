package dev.millrace.backend.cpu.vector;

import java.io.InputStream;
import java.lang.constant.ConstantDescs;
import java.lang.invoke.MethodHandles;
import java.lang.invoke.MethodType;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;

/**
 * A hand-written kernel class, of which there is a copy for each value of its constants, as of a
 * template in C++. The JIT keeps vectors in registers only where their types and operators are
 * constants, and compiles each copy for itself. There are few, and all programs share them.
 *
 * @param <C> the constants, which a copy reads with {@link #constants}
 * @param <K> what the class implements
 */
public final class KernelTemplate<C, K> {
  private final MethodHandles.Lookup lookup;
  private final Class<? extends K> template;
  private final Class<K> kind;
  private final Map<C, K> copies = new ConcurrentHashMap<>();

  /** The lookup is of the template's package. The template itself is never initialized. */
  public KernelTemplate(MethodHandles.Lookup lookup, Class<? extends K> template, Class<K> kind) {
    this.lookup = lookup;
    this.template = template;
    this.kind = kind;
  }

  /** For the static initializer of a template, with a lookup of its own. */
  public static <C> C constants(MethodHandles.Lookup own, Class<C> type) {
    try {
      return MethodHandles.classData(own, ConstantDescs.DEFAULT_NAME, type);
    } catch (IllegalAccessException e) {
      throw new IllegalArgumentException("the lookup is not the class's own", e);
    }
  }

  public K of(C constants) {
    return copies.computeIfAbsent(constants, this::define);
  }

  private K define(C constants) {
    try (InputStream file = template.getResourceAsStream(template.getSimpleName() + ".class")) {
      MethodHandles.Lookup copy =
          lookup.defineHiddenClassWithClassData(file.readAllBytes(), constants, true);
      return kind.cast(
          copy.findConstructor(copy.lookupClass(), MethodType.methodType(void.class)).invoke());
    } catch (Throwable e) {
      throw new IllegalStateException("cannot specialize " + template + " for " + constants, e);
    }
  }
}
