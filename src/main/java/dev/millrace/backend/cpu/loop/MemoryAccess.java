package dev.millrace.backend.cpu.loop;

import dev.millrace.compiler.kernel.Index;
import dev.millrace.compiler.kernel.Loop;
import java.util.List;
import java.util.stream.Stream;

/** A load or a store, for those that care only which memory it touches. */
record MemoryAccess(int operand, int elementBytes, Index index) {
  static List<MemoryAccess> all(Loop loop) {
    return Stream.concat(
            loop.loads().stream()
                .map(l -> new MemoryAccess(l.operand(), l.storage().bytes(), l.index())),
            loop.writes().stream()
                .map(s -> new MemoryAccess(s.operand(), s.storage().bytes(), s.index())))
        .toList();
  }

  /** The index in bytes. */
  Index bytes() {
    return index.times(elementBytes);
  }
}
