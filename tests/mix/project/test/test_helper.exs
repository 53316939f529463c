ExUnit.start(capture_log: true, timeout: 120_000, assert_receive_timeout: 60_000)
