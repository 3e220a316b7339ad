package dev.millrace.backend.cpu.select;

import static dev.millrace.backend.cpu.machine.RegisterType.GENERAL;
import static dev.millrace.backend.cpu.machine.RegisterType.XMM;
import static dev.millrace.backend.cpu.machine.VirtualOperand.immediate;

import dev.millrace.backend.cpu.machine.FunctionBuilder;
import dev.millrace.backend.cpu.machine.Reg;
import dev.millrace.backend.cpu.machine.RegisterType;
import dev.millrace.backend.cpu.machine.VirtualOperand;
import dev.millrace.backend.cpu.x86.Mnemonic;
import dev.millrace.compiler.kernel.Index;
import dev.millrace.compiler.kernel.Store;
import dev.millrace.compiler.kernel.ValueType;

/** Writes operands: exactly the elements that a store names, and no byte beside them. */
final class Stores {
  private final Selector selector;
  private final FunctionBuilder code;
  private final Scalars scalars;
  private final IndexSelection indexing;
  private final VectorUnit unit;

  Stores(Selector selector, IndexSelection indexing) {
    this.selector = selector;
    this.code = selector.code;
    this.scalars = selector.scalars;
    this.indexing = indexing;
    this.unit = selector.vector.unit;
  }

  void write(Store store, Reg value, int count) {
    int bytes = store.storage().bytes();
    VirtualOperand.Memory shared =
        indexing.address(store.operand(), bytes, indexing.shared(store.index()));
    if (!indexing.varies(store.index())) {
      piece(shared, value, 0, bytes);
      return;
    }
    long[] offsets = indexing.offsets(store.index());
    if (offsets == null) {
      computed(store, scalars.withoutIndex(shared), value, count);
      return;
    }
    Spread spread = new Spread(offsets);
    ValueType type = store.value().type();
    VirtualOperand.Memory least = scalars.after(shared, spread.least() * bytes);
    long vectors = spread.vectors(value.type().bytes() / VectorUnit.bytesOf(type));
    if (spread.isContiguous()) {
      contiguous(least, type, value, bytes, count);
    } else if (bytes >= Integer.BYTES && vectors <= Math.min(Spread.MAX_VECTORS, count / 2)) {
      permuted(least, type, value, spread.distances(), (int) vectors);
    } else {
      for (int lane = 0; lane < count; lane++) {
        VirtualOperand.Memory to = scalars.after(shared, spread.offset(lane) * bytes);
        piece(to, value, lane * VectorUnit.bytesOf(type), bytes);
      }
    }
  }

  private void contiguous(
      VirtualOperand.Memory to, ValueType type, Reg value, int bytes, int count) {
    if (bytes >= Integer.BYTES && Integer.bitCount(count) > 1) {
      unit.store(type, to, value, VectorUnit.firstLanes(count));
      return;
    }
    Reg packed = bytes < Integer.BYTES ? unit.pack(value, bytes) : value;
    int written = 0;
    while (written < count * bytes) {
      int size = Integer.highestOneBit(count * bytes - written);
      piece(scalars.after(to, written), packed, written, size);
      written += size;
    }
  }

  private void permuted(
      VirtualOperand.Memory to, ValueType type, Reg value, int[] distances, int vectors) {
    int elements = value.type().bytes() / VectorUnit.bytesOf(type);
    for (int vector = 0; vector < vectors; vector++) {
      int[] origins = new int[elements];
      long chosen = 0;
      for (int lane = 0; lane < distances.length; lane++) {
        if (distances[lane] / elements == vector) {
          origins[distances[lane] % elements] = lane;
          chosen |= 1L << (distances[lane] % elements);
        }
      }
      VirtualOperand.Memory window = scalars.after(to, (long) vector * value.type().bytes());
      unit.store(type, window, unit.permute(type, value, origins), chosen);
    }
  }

  private void computed(Store store, VirtualOperand.Memory shared, Reg value, int count) {
    Index varying = indexing.varying(store.index());
    ValueType indexType = IndexSelection.typeFor(varying);
    Reg offsets = indexing.integer(selector.vector, indexType, varying);
    int indexBytes = VectorUnit.bytesOf(indexType);
    int bytes = store.storage().bytes();
    for (int lane = 0; lane < count; lane++) {
      int at = lane * indexBytes;
      Reg offset =
          code.value(extraction(indexBytes), GENERAL, quarter(offsets, at), within(at, indexBytes));
      if (!indexType.isWide() && varying.min() < 0) {
        offset = code.value(Mnemonic.MOVSXD, GENERAL, offset);
      }
      VirtualOperand.Memory to =
          scalars.memory(shared.base(), offset, bytes, shared.displacement());
      piece(to, value, lane * VectorUnit.bytesOf(store.value().type()), bytes);
    }
  }

  /** Writes a power of two of a vector's bytes, from a multiple of that on. */
  private void piece(VirtualOperand.Memory to, Reg value, int at, int size) {
    if (size >= XMM.bytes()) {
      code.effect(Mnemonic.VMOVUPS, to, value.as(RegisterType.vector(size)));
    } else if (at % XMM.bytes() == 0 && size >= Integer.BYTES) {
      code.effect(size == Long.BYTES ? Mnemonic.VMOVQ : Mnemonic.VMOVD, to, quarter(value, at));
    } else {
      code.effect(extraction(size), to, quarter(value, at), within(at, size));
    }
  }

  /** The 16 bytes of a vector that hold byte {@code at}. */
  private Reg quarter(Reg value, int at) {
    return at < XMM.bytes()
        ? value.as(XMM)
        : code.value(Mnemonic.VEXTRACTF128, XMM, value, immediate(at / XMM.bytes()));
  }

  private static VirtualOperand within(int at, int size) {
    return immediate(at % XMM.bytes() / size);
  }

  private static Mnemonic extraction(int size) {
    return switch (size) {
      case 1 -> Mnemonic.VPEXTRB;
      case 2 -> Mnemonic.VPEXTRW;
      case 4 -> Mnemonic.VPEXTRD;
      default -> Mnemonic.VPEXTRQ;
    };
  }
}
