package dev.millrace.hlo;

import java.util.List;
import java.util.Optional;
import java.util.function.Function;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/** Tells the user's own code from installed libraries in the call stack of a trace. */
public final class PythonFrames {
  private static final Pattern LIBRARY = Pattern.compile("(site|dist)-packages[/\\\\]");
  private static final int LONGEST_FRAME = 500;

  private PythonFrames() {}

  /** The innermost frame outside any library, or else the innermost, which comes first. */
  public static <F> Optional<F> own(List<F> frames, Function<F, String> file) {
    return frames.stream()
        .filter(frame -> !LIBRARY.matcher(file.apply(frame)).find())
        .findFirst()
        .or(() -> frames.stream().findFirst());
  }

  /** A path without the folder that its library is installed in. */
  public static String brief(String path) {
    String end = path.substring(Math.max(path.length() - LONGEST_FRAME, 0));
    Matcher library = LIBRARY.matcher(end);
    return library.find() ? end.substring(library.end()) : end;
  }
}
