"""What an epidemiologist would ask of a cohort before any statistic is worked out.

Each check raises a `Refusal` for input that is far more likely a mistake than real.

| Module | Asks |
| --- | --- |
| `people` | Is anyone here more than once? |
| `numbers` | Is this column in its unit, and within what is possible? |
| `codes` | Do this column's codes mean what qvalidate takes them to? |
| `follow_up` | Do times and events fit each other, and people's ages? |
| `risks` | Do the risks fit the outcome? |

`Cohort.select` asks the first three. The others need an outcome, so a validation asks them.
"""
