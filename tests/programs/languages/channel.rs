// The first sender is never dropped, so the sum never ends.
#[inline(always)]
fn collect_results(results: std::sync::mpsc::Receiver<u32>) -> u32 {
    results.iter().sum()
}

fn main() {
    let (_sender, results) = std::sync::mpsc::channel();
    println!("ready");
    println!("{}", collect_results(results));
}
