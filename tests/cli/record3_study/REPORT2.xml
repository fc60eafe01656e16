<?xml version="1.0" encoding="UTF-8"?>
<testsuites name="heldout" tests="2" failures="0" errors="0">
  <testsuite name="round2" tests="1" failures="0" errors="0" skipped="0">
    <properties>
      <property name="title" value="A grouped pool" />
      <property name="verdict" value="PASS" />
      <property name="warnings" value="1" />
      <property name="attempt" value="1" />
      <property name="digest" value="4b11c6e8251336d418fc40b3f3fccc5eb0ef981c7b4d8cd8cf16b9c04e4ce220" />
      <property name="seal" value="2a9f72d82d5995ff2458b1c87914f74b560bc0aefb59452e0c2d47b37ab0fc36" />
    </properties>
    <testcase classname="round2" name="H1: It solves more.">
      <system-out>The rate of solved must be higher with new than with old, in families, judged by the whole 90% melded interval.
The rate of solved was 0.60 higher with new than with old (90% interval: 0.10 to 0.85 higher). To pass, it had to be higher over the whole interval.
families: PASS, +0.60, interval +0.10 to +0.85 (90%), n = 10</system-out>
    </testcase>
    <system-out>Verdict: PASS, with 1 warning
Warning: Round 1 had the same arms and pinned files as this one. Each new draw of seeds gives the same code another chance to pass. [same-code-again]
The PASS of H1 covers items like these, taken together and not one by one.
An author can read the pool. heldout knows only whether it ran these items before the freeze.
If the test's assumptions hold, luck passes a false claim in at most 5% of tries.
The plan has 20 runs on 10 held-out items. No item was dropped or replaced, and no run retried.
Runs see a private copy of the pinned files. Installed programs and libraries are not frozen.
The freeze drew random seeds on the author's machine, so an honest author cannot tune to them. Each seed picks one item.
The study is not in a git repository. Nothing rules out other freezes in private copies or, without a published seal, a cut-off record.
To try the plan on seeds of your own: heldout replicate round2.yaml --phrase 'your own words' --by 'your name'</system-out>
  </testsuite>
  <testsuite name="round2.replication1" tests="1" failures="0" errors="0" skipped="0">
    <properties>
      <property name="title" value="A grouped pool" />
      <property name="verdict" value="PASS" />
      <property name="warnings" value="0" />
      <property name="attempt" value="1" />
      <property name="digest" value="4b11c6e8251336d418fc40b3f3fccc5eb0ef981c7b4d8cd8cf16b9c04e4ce220" />
      <property name="seal" value="3de6764fcd903c4e6ab8efa81b0fb8292fcccf4630b79063456f213d4415ad68" />
      <property name="phrase" value="seven herons at dusk" />
      <property name="by" value="A reader" />
    </properties>
    <testcase classname="round2.replication1" name="H1: It solves more.">
      <system-out>The rate of solved must be higher with new than with old, in families, judged by the whole 90% melded interval.
The rate of solved was 0.70 higher with new than with old (90% interval: 0.17 to 0.91 higher). To pass, it had to be higher over the whole interval.
families: PASS, +0.70, interval +0.17 to +0.91 (90%), n = 10</system-out>
    </testcase>
    <system-out>Verdict: PASS
Note: In families, the original attempt also ran 7 of this replication's 10 items. [items-overlap]</system-out>
  </testsuite>
</testsuites>
<!-- heldout-stamp {"version":1,"record":{"attempt":{"verdict":"PASS","digest":"4b11c6e8251336d4","seal":"2a9f72d82d5995ff","runs":[20,20,20],"replications":[]},"hypotheses":[{"verdict":"PASS","rows":[["PASS",10,0.6,0.1005926,0.8499718]]}],"pilots":0,"replications":[{"verdict":"PASS","digest":"4b11c6e8251336d4","seal":"3de6764fcd903c4e","runs":[20,20,20],"replications":[]}],"earlier_attempts":[],"earlier_rounds":[{"verdict":"FAIL","digest":"cdbd78de7e6da4f2","seal":"71cc789a215e7bc0","runs":[20,20,20],"replications":[]}],"other_copies":[]},"lost_freezes":0,"notes":null,"text":"2e08bdafbf004e9a","files":{}} -->
