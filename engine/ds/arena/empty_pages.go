package arena

// CloseEmptyPages gives up the pages that sizes with no block left have kept, and so lowers the Load.
// A value that grows leaves one behind for each size that it has had.
func (a *Arena) CloseEmptyPages() {
	for class := range slotSizes {
		if number := a.roomy[class]; number != 0 && a.pagesOf[class] == 1 && a.pages[number].blocks == 0 {
			a.unlink(number)
			a.closePage(number)
		}
	}
}
