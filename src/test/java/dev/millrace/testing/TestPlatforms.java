package dev.millrace.testing;

import dev.millrace.device.PlatformSettings;
import java.util.Optional;
import java.util.OptionalLong;

/** For tests that open a platform without an engine. */
public final class TestPlatforms {
  public static final PlatformSettings SETTINGS =
      new PlatformSettings(
          PlatformSettings.DEFAULT_HOST_DEVICES, OptionalLong.empty(), Optional.empty(), false);

  private TestPlatforms() {}
}
