# `make lint` runs only the Lint department: it looks for mistakes, not for style.
AllCops:
  TargetRubyVersion: 3.0
  NewCops: disable
  SuggestExtensions: false
  Exclude:
    - "build*/**/*"
